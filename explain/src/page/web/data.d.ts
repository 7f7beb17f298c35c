// What `page/mod.rs` embeds in the page: one Run for each kernel.

export type Dim = [number, number, number];

export interface Run {
  report: Report;
  buffers: Buffer[];
  /** One for each of `report.launches`. */
  replays: Replay[];
  /** Against what was expected, or else against the first run. */
  differences: Difference[];
  files: SourceFile[];
  /** How many lines ran and are not in `files`. */
  unlisted_lines: number;
  /** For each launch, the instructions that ran. */
  ptx: Instruction[][];
}

export interface GlobalTraffic {
  requests: number;
  sectors: number;
  fewest_sectors: number;
}

/** What the page uses of the object that `--json` prints, with a few fields of its own. */
export interface Report {
  kernel: string;
  problem: string;
  multiprocessors: number;
  checked: boolean;
  wrong_result: string | null;
  difference: string | null;
  /** Where a finding ended the run, as in "at add.cu:7 (trap)". */
  stopped: string | null;
  launches: Launch[];
  global_load: GlobalTraffic;
  global_store: GlobalTraffic;
  global_atomic: GlobalTraffic;
  bulk_load: GlobalTraffic;
  bulk_store: GlobalTraffic;
  shared_atomic: { requests: number };
  bank_conflicts: number;
  bytes_moved: number;
  operations: number;
  operations_per_byte: number | null;
  findings: { kind: string; message: string; file?: string; line?: number }[];
  warnings: { message: string }[];
  /** How many more findings and warnings there are. */
  unlisted: number;
  /** The first lines, and how many there were. */
  printed: string[];
  printed_lines: number;
  diagnosis: { costly: boolean; message: string }[];
  prediction: Prediction | null;
}

export interface Prediction {
  card: string;
  microseconds: number;
  is_floor: boolean;
  limit: string;
  launches: PredictedLaunch[];
}

export interface PredictedLaunch {
  name: string;
  microseconds: number;
  /** Greatest first. */
  limits: { limit: string; microseconds: number; lines: { file: string; line: number }[] }[];
  advice: string[];
  notes: string[];
}

export interface Launch {
  name: string;
  grid: Dim;
  block: Dim;
  blocks: number;
  warps: number;
  threads: number;
  idle_threads: number;
}

export interface Buffer {
  name: string;
  bytes: number;
  element_bytes: number;
  address: number;
  shape: number[];
  drawn: boolean;
  copied_in: boolean;
  copied_out: boolean;
  /** How many elements hold nothing at the end. */
  unwritten: number;
  /** The picture: `cells` cells, `columns` to a row, each standing for `per_cell` elements. */
  cells: number;
  columns: number;
  per_cell: number;
  /** The elements before the run, where they are few enough to print. */
  before: string[] | null;
}

/** The wrong elements of one buffer. */
export interface Difference {
  buffer: number;
  count: number;
  /** The first of them, and the first in each cell. */
  elements: [at: number, cell: number, found: string, right: string, by: PackedWriter | null][];
  knows_writers: boolean;
  /** How many each cell of the picture has. */
  cells: number[];
  /** All that the buffer holds, where that is printed. */
  values: string[] | null;
}

/** The last to write an element. Its block and thread are counted with x first. */
export interface Writer {
  launch: number;
  block: number;
  thread: number;
  /** The `id` of its source line, if that is listed. */
  line: number | null;
  /** That of its Access. */
  serial: number;
}

type PackedWriter = [number, number, number, number | null, number];

export interface Replay {
  frames: Frame[];
  /** A sample, in the order in which they started. */
  blocks: Block[];
  warps: Warp[];
  completed: boolean;
}

/** What one warp, one block or several blocks did to the buffers. */
export interface Frame {
  block: Dim;
  warp: number | null;
  blocks: number;
  fault: boolean;
  /** For each buffer that is drawn, by its position. */
  touches: Record<number, Touch>;
}

export interface Touch {
  /** A hexadecimal digit for every four cells, lowest bit first. */
  read: string;
  written: string;
  /** Those written that still have unwritten elements afterwards. */
  partly: string;
  /** The elements just after the frame's last write, where they are printed. */
  values: string[] | null;
}

export interface Block {
  index: Dim;
  multiprocessor: number;
  /** For each warp, the lanes that touched memory. */
  busy: number[];
  /** As in "reads a[0–3], and writes c[0]": for the whole block, and perhaps for each thread. */
  touches: string;
  threads: string[] | null;
}

export interface Warp {
  block: Dim;
  warp: number;
  /** Whether a finding names it. */
  fault: boolean;
  requests: number;
  accesses: Access[];
}

export interface Access {
  /** Its place among the warp's requests, from 0. */
  order: number;
  serial: number;
  place: string;
  code: string;
  shared: boolean;
  kind: "load" | "store" | "atomic";
  /** For a bulk copy, its size. The lanes are then 32 of its pieces. */
  bulk_bytes: number | null;
  /** The kind of a finding, and a bit for each lane that has it. */
  finding: string | null;
  faulty: number;
  /** A bit for each lane that writes a wrong element. */
  wrong: number;
  /** The most lanes that update one address. */
  turns: number;
  bytes: number;
  buffer: number | null;
  /** Each lane's offset into the buffer, or into shared memory. */
  offsets: (number | null)[];
  sectors: number;
  fewest_sectors: number;
  bank_conflicts: number;
}

export interface SourceFile {
  path: string;
  lines: SourceLine[];
}

export interface SourceLine {
  number: number;
  text: string;
  ran?: Ran;
}

/** What a line of source did. */
export interface Ran {
  id: number;
  instructions: number;
  cost: Cost | null;
  finding: boolean;
  /** How many wrong elements it wrote. */
  wrong: number;
}

export interface Cost {
  requests: number;
  sectors: number;
  fewest_sectors: number;
  bank_conflicts: number;
}

export interface Instruction {
  number: number;
  /** The `id` of its source line. */
  line: number;
  text: string;
  executions: number;
  cost: Cost | null;
}

/** What the reader has chosen to see. */
export interface Choice {
  view: string;
  run: number;
  launch: number;
  /** For each run, one of its sampled warps. */
  warps: number[];
  /** The one pinned in Grid. */
  thread: number | null;
  /** Whether the findings are open, once the reader has opened or shut them. */
  findings: boolean | null;
}

/** The thread that is pinned at first, and how to tell of another. */
export interface Pin {
  thread: number | null;
  keep(thread: number | null): void;
}

/** A step of the Memory view. */
export interface Moment {
  phase:
    "start" | "allocate" | "copy-in" | "launch" | "run" | "stop" | "fault" | "copy-out" | "free";
  caption: string;
  /** The one being copied. */
  buffer?: Buffer;
  frame?: Frame;
}

/** A picture with a timeline. */
export interface View {
  element: HTMLElement;
  steps: number;
  /** The step most worth seeing, if that is not the first. */
  opening?: number;
  /** The step that shows a writer in one of the runs. */
  locate?: (writer: Writer, run: number) => number;
  /** Draws a step and returns its caption. */
  show(step: number): string;
}

/** How a view moves the player when something in it is clicked. */
export type Seek = (step: number) => void;

/** Opens another view on a writer. */
export type Follow = (view: string, writer: Writer) => void;

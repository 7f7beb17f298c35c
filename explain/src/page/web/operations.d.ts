// What `page/program.rs` embeds in the page of a whole program.

import { Launch } from "./data.js";

export interface Program {
  name: string;
  summary: string;
  /** Its exit status, unless it was stopped. */
  status: number | null;
  wrong_result: string | null;
  findings: Flaw[];
  warnings: Flaw[];
  unlisted_findings: number;
  /** Those that the page keeps, and how many there were. */
  operations: Operation[];
  all_operations: number;
  buffers: Record<number, Life>;
}

/** A finding or a warning, and the position of the first operation that has it. */
export type Flaw = [{ kind: string; message: string; text: string | null }, number | null];

export interface Operation {
  position: number;
  kind: "allocate" | "free" | "copy" | "set" | "launch" | "callback" | "record" | "wait";
  summary: string;
  /** Null for the host. */
  stream: number | null;
  file?: string;
  line?: number;
  text: string | null;
  /** Keys of `Program.buffers`. Allocating or freeing one counts as writing it. */
  reads: number[];
  writes: number[];
  launch: Launch | null;
  predicted_microseconds: number | null;
  limit: string | null;
  /** Positions in the program's lists, which may lie past those that the page has. */
  findings: number[];
  warnings: number[];
}

export interface Life {
  name: string;
  memory: string;
  bytes: number;
  /** The positions of those operations. A variable has neither. */
  allocated?: number;
  freed?: number;
}

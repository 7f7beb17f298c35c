//! Queued work. It is put off until something waits for it, so a missing wait gives a wrong result.

use cuda::code::{ILLEGAL_ADDRESS, Result};
use cuda::{Handle, Mark};

use crate::state::{Driver, current};
use crate::work::Work;

impl Driver {
    pub fn enqueue(&mut self, stream: Handle, work: Work) -> Result {
        let stream = self.stream(stream)?;
        self.streams.enqueue(current()?, stream, work);
        Ok(())
    }

    pub fn run_to(&mut self, mark: Mark) -> Result {
        let mut outcome = Ok(());
        while let Some(work) = self.streams.take_before(mark) {
            outcome = outcome.and_then(|()| self.run(work));
        }
        outcome.inspect_err(|_| self.faulted = true)
    }

    pub fn wait(&mut self, stream: Handle) -> Result {
        self.run_to(self.streams.mark(stream))?;
        self.memory.trim_to_thresholds()
    }

    pub fn wait_for_context(&mut self) -> Result {
        self.streams.of_context(current()?).into_iter().try_for_each(|stream| self.wait(stream))
    }

    fn run(&mut self, work: Work) -> Result {
        let done = match work {
            Work::Upload { from, to, bytes } => {
                // SAFETY: the driver's caller keeps a copy's host memory until it has waited.
                self.memory
                    .machine
                    .write(to, unsafe { std::slice::from_raw_parts(from as _, bytes) })
            }
            Work::Download { from, to, bytes } => {
                // SAFETY: as above.
                self.memory
                    .machine
                    .read(from, unsafe { std::slice::from_raw_parts_mut(to as _, bytes) })
            }
            Work::Copy { from, to, bytes } => self.memory.machine.copy(to, from, bytes as u64),
            Work::Fill { to, value, count } => {
                self.memory.machine.write(to, &value.to_le_bytes().repeat(count))
            }
            Work::Free(address) => return self.memory.free(address),
            Work::After(mark) => return self.run_to(mark),
            Work::Launch(module, launch) => {
                let report = self.memory.machine.launch(&module, &launch, &sim::Options::default());
                if let Some(finding) = report.iter().find_map(|report| report.findings.first()) {
                    eprintln!("mock driver: {finding}");
                    return Err(ILLEGAL_ADDRESS);
                }
                report.map(drop)
            }
        };
        done.inspect_err(|error| eprintln!("mock driver: {error}")).map_err(|_| ILLEGAL_ADDRESS)
    }
}

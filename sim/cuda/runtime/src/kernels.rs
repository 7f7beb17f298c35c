//! The program's modules, kernels and variables, and how many blocks of a kernel fit.

use std::collections::HashMap;
use std::rc::Rc;

use cuda::code::{INVALID_FUNCTION, INVALID_SYMBOL, INVALID_VALUE};
use explain::program::{Storage, shown};

use crate::fatbin::{self, Fatbin};
use crate::job::architecture;
use crate::linking;
use crate::state::{Loaded, Runtime, Symbol};
use crate::stop::{Result, Stop, require};
use crate::work::Rows;

/// Assumed of a kernel that has no machine code. So few never limit a launch.
const USUAL_REGISTERS: u64 = 32;
const DEFAULT_SHARED_BYTES: u64 = 48 << 10;

/// A kernel, and what it takes of a multiprocessor.
pub(crate) struct Kernel {
    pub module: Rc<sim::Module>,
    pub entry: sim::Entry,
    pub registers: u64,
    /// False if they are only the usual number.
    pub has_own_registers: bool,
    pub static_shared_bytes: u64,
    pub most_dynamic_bytes: u64,
    architecture: u32,
}

impl Kernel {
    pub fn allotment(&self) -> sim::Registers {
        sim::Registers { count: self.registers as u32, spilled_bytes: None }
    }

    pub fn threads_by_registers(&self) -> u64 {
        (32 * self.allotment().most_warps()).min(1024).into()
    }

    /// How many of its blocks one multiprocessor runs at once.
    pub fn occupancy(&self, card: sim::Gpu, threads: u64, dynamic_bytes: u64) -> u64 {
        if threads > 1024 || dynamic_bytes > self.most_dynamic_bytes {
            return 0;
        }
        let (warps, shared) =
            (threads.div_ceil(32) as u32, self.static_shared_bytes + dynamic_bytes);
        card.multiprocessor().fits(warps, self.allotment(), shared as u32).0.into()
    }

    /// As `cudaFuncAttributes`, with zeros for what the simulator does not know.
    pub fn attributes(&self) -> [u32; 36] {
        let threads = self.threads_by_registers() as u32;
        let known = [
            self.entry.max_threads.map_or(threads, |most| most.min(threads)),
            self.registers as u32,
            self.architecture,
            self.architecture,
            0,
            self.most_dynamic_bytes as u32,
            u32::MAX,
        ];
        let mut words = [0; 36];
        words[0] = self.static_shared_bytes as u32;
        words[6..13].copy_from_slice(&known);
        words
    }
}

impl Runtime<'_> {
    pub fn symbol(&self, module: u64, name: u64, is_managed: bool) -> Result<Symbol> {
        Ok(Symbol { module, name: self.link.string(name)?, is_managed })
    }

    /// The module whose image is at `address`, which is loaded when it is first needed.
    pub fn load(&mut self, address: u64) -> Result<Rc<Loaded>> {
        if let Some(loaded) = self.device.modules.get(&address) {
            return Ok(Rc::clone(loaded));
        }
        let is_linked = self.relocatable.first() == Some(&address);
        let (ours, mut registers) = (architecture(self.job.card), HashMap::new());
        let (mut texts, mut architecture) = (Vec::new(), ours);
        for image in if is_linked { self.relocatable.clone() } else { vec![address] } {
            let start: u64 = self.link.get(image + 8)?;
            let length = fatbin::length(&self.link.get::<[u8; fatbin::HEADER_BYTES]>(start)?);
            let mut bytes = vec![0; length.unwrap_or(0) as usize];
            self.link.read(start + fatbin::HEADER_BYTES as u64, &mut bytes)?;
            let images = Fatbin::new(&bytes);
            (*texts.push_mut(String::new()), architecture) = images.ptx(ours).ok_or_else(|| {
                Stop::Refused(format!(
                    "the program has no PTX for sm_{ours} or older; give its sources, or build it \
                     with -arch=sm_{ours} and without -rdc"
                ))
            })?;
            registers.extend(images.registers(ours).unwrap_or_default());
        }
        let module = Rc::new(self.device.memory.machine.load(&linking::join(texts))?);
        let site = std::mem::take(&mut self.caller.site);
        let adopted = self.adopt_variables(address, &module);
        self.caller.site = site;
        adopted?;
        let loaded = Rc::new(Loaded { module, architecture, registers });
        self.device.modules.insert(address, Rc::clone(&loaded));
        Ok(loaded)
    }

    fn adopt_variables(&mut self, address: u64, module: &sim::Module) -> Result {
        let own = self.variables.iter().filter(|(_, symbol)| symbol.module == address);
        let mut own: Vec<_> = own.map(|(&host, symbol)| (host, symbol.clone())).collect();
        own.sort_by_key(|(host, _)| *host);
        for (pointer, Symbol { name, is_managed, .. }) in own {
            let variable = module.variables().find(|variable| variable.name == name);
            let Some((variable, device)) = variable.zip(module.address_of(&name)) else { continue };
            let bytes = variable.size as u64;
            let host = is_managed.then(|| self.map(bytes)).transpose()?;
            if let Some(host) = host {
                self.link.write(host, self.device.memory.machine.view(device, bytes)?)?;
                self.link.put(pointer, host)?;
            }
            self.adopt(shown(&name), Storage::Variable, device, bytes, host)?;
        }
        Ok(())
    }

    pub fn kernel(&mut self, function: u64) -> Result<Kernel> {
        let symbol = self.kernels.get(&function).ok_or(INVALID_FUNCTION)?.clone();
        let loaded = self.load(symbol.module)?;
        let static_shared_bytes = loaded.module.static_shared_bytes(&symbol.name)?;
        let default = DEFAULT_SHARED_BYTES.saturating_sub(static_shared_bytes);
        Ok(Kernel {
            module: Rc::clone(&loaded.module),
            entry: loaded.module.entry(&symbol.name)?.clone(),
            registers: loaded.registers.get(&symbol.name).copied().unwrap_or(USUAL_REGISTERS),
            has_own_registers: loaded.registers.contains_key(&symbol.name),
            static_shared_bytes,
            most_dynamic_bytes: self.device.allowances.get(&function).copied().unwrap_or(default),
            architecture: loaded.architecture,
        })
    }

    /// Only the limit on dynamic shared memory has an effect here.
    pub fn set_attribute(&mut self, function: u64, attribute: i32, value: u32) -> Result {
        const MOST_DYNAMIC_BYTES: i32 = 8;
        let (kernel, room) = (self.kernel(function)?, self.job.card.multiprocessor());
        if attribute == MOST_DYNAMIC_BYTES {
            let bytes = kernel.static_shared_bytes + u64::from(value);
            require(bytes <= room.block_shared_bytes().into(), INVALID_VALUE)?;
            self.device.allowances.insert(function, value.into());
        }
        Ok(())
    }

    /// A variable's address and size.
    pub fn variable(&mut self, pointer: u64) -> Result<[u64; 2]> {
        if let Some(symbol) = self.variables.get(&pointer).cloned() {
            let address = self.load(symbol.module)?.module.address_of(&symbol.name);
            let buffer =
                self.device.buffers.of(address.ok_or(INVALID_SYMBOL)?).ok_or(INVALID_SYMBOL)?;
            return Ok([buffer.host.unwrap_or(buffer.device), buffer.bytes]);
        }
        match self.device.buffers.of(pointer) {
            Some(it) if it.storage == Storage::Variable && it.host == Some(pointer) => {
                Ok([pointer, it.bytes])
            }
            _ => {
                let why = "the symbol is no __device__ or __constant__ variable; pass the variable \
                           itself, and not its address or its name";
                Err(self.misuse("invalid-pointer", why, INVALID_SYMBOL))
            }
        }
    }

    /// What to add to a finding about a host address, if it is the name of a device's variable.
    pub fn symbol_advice(&self, pointer: u64) -> String {
        self.variables.get(&pointer).map_or_else(String::new, |symbol| {
            let name = shown(&symbol.name);
            format!(", where `{name}` is only a name; cudaGetSymbolAddress gives its address")
        })
    }

    pub fn part_of(&mut self, symbol: u64, offset: u64, bytes: u64) -> Result<Rows> {
        Ok(Rows::one(self.variable(symbol)?[0].wrapping_add(offset), bytes))
    }
}

//! The C function through which the engine and the workloads see a hand-parameterised kernel.

use super::{Access, HandKernel, Setting};

use loopsmith_engine::{Program, entry_point};
use std::path::PathBuf;

const FIRST_STATEMENT: &str = "loopsmith_sum = 1;";

impl HandKernel {
    /// A region that reads and writes both ends of the arrays, which is enough to give each its extent.
    pub fn stand_in(&self) -> String {
        let (mut parameters, mut reads, mut writes) = (Vec::new(), String::new(), String::new());
        for (array, length, access) in self.arrays() {
            let (name, last) = (&array.name, length - 1);
            parameters.push(format!("{} *{name}", array.c_type));
            if access != Access::Write {
                reads += &format!(" + (double){name}[0] + (double){name}[{last}]");
            }
            if access != Access::Read {
                writes += &format!("{name}[0] = loopsmith_sum; {name}[{last}] = loopsmith_sum;\n");
            }
        }
        format!(
            "void loopsmith_stand_in({}) {{\ndouble loopsmith_sum;\n#pragma scop\n{FIRST_STATEMENT}\n\
             for (int loopsmith_turn = 0; loopsmith_turn < 2; loopsmith_turn++) loopsmith_sum += 1{reads};\n\
             {writes}#pragma endscop\n}}\n",
            parameters.join(", ")
        )
    }
}

impl Setting<'_> {
    /// Where the kernel is built with its default values.
    pub fn reference(&self) -> PathBuf {
        self.scratch.join("reference.so")
    }

    /// Makes the original of the stand-in call the reference in place of its own statements.
    pub fn take_over(&self, program: &mut Program) {
        let (interface, library) = (self.stand_in, self.reference());
        let path: String = library.as_os_str().as_encoded_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
        let arrays: Vec<&str> = interface.arguments.iter().map(|argument| argument.name.as_str()).collect();
        let call = format!(
            "return loopsmith_find(loopsmith_open(\"{path}\", 1), \"{}\")((void *[]){{{}}});",
            entry_point(&interface.name),
            arrays.join(", ")
        );
        for original in program.regions.iter_mut().filter_map(|region| region.original.as_mut()) {
            original.declarations += "void *loopsmith_open(const char *, int) __asm__(\"dlopen\");\n\
                                      int (*loopsmith_find(void *, const char *))(void **) __asm__(\"dlsym\");\n";
            original.body = original.body.replacen(FIRST_STATEMENT, &call, 1);
        }
    }
}

//! Finds the input arrays that a step's routine may write to. Each call gets a copy of those.

use super::signature::Callee;
use super::source_groups::SourceGroup;
use crate::compiler::IntermediateCode;
use crate::native::Build;
use crate::native::compile::role::Role;
use crate::native::inspect::dwarf::Indirection;
use crate::native::inspect::fortran_source::Intent;
use henson_core::ir::{Mode, Step};
use std::cell::OnceCell;

/// The compiler's dumps of a group's sources. They cost a second compilation, so they are made only
/// when first needed.
pub struct GroupDumps<'a> {
    build: &'a Build<'a>,
    group: &'a SourceGroup<'a>,
    dumps: OnceCell<Vec<String>>,
}

impl<'a> GroupDumps<'a> {
    pub fn new(build: &'a Build, group: &'a SourceGroup) -> Self {
        Self { build, group, dumps: OnceCell::new() }
    }

    pub fn functions(&self) -> Box<dyn IntermediateCode + '_> {
        let dumps = self.dumps.get_or_init(|| {
            let SourceGroup { files, settings, .. } = self.group;
            // A prebuilt object has no dump, and neither has a source that MPI's wrapper gives to
            // another family of compilers.
            let objects = self.build.objects(files, &settings.compile, Role::Analysed);
            let read = |object| std::fs::read_to_string(Role::dump_file(object)).ok();
            objects.unwrap_or_default().iter().map(AsRef::as_ref).filter_map(read).collect()
        });
        (self.build.toolchain.family.dump.parse)(dumps)
    }

    /// The indices of the input arrays that neither the signature of `callee` nor its code shows to
    /// be only read.
    pub fn possibly_written_inputs(&self, step: &Step, callee: &Callee) -> Vec<usize> {
        let functions = OnceCell::new();
        let symbol = callee.source_symbol();
        let is_only_read = |index: usize| match callee.actual(index) {
            None => step.trust,
            Some(_) if callee.intent(index) == Some(Intent::Reads) => true,
            Some((_, actual)) if actual.is_constant && !callee.is_fortran() => true,
            Some((_, actual)) => {
                !matches!(actual.indirection, Indirection::Descriptor(_))
                    && functions.get_or_init(|| self.functions()).only_reads(symbol, index)
            }
        };
        let parameters = step.signature.params.iter().enumerate();
        let inputs =
            parameters.filter(|(_, each)| each.mode == Mode::In && each.ty.element().is_some());
        inputs.map(|(index, _)| index).filter(|&index| !is_only_read(index)).collect()
    }
}

//! Finds how a step's routine uses its arrays: which inputs it may write to, and which may have any strides.

use super::array_layout::ArrayUses;
use super::signature::Callee;
use super::source_groups::SourceGroup;
use crate::compiler::IntermediateCode;
use crate::native::Build;
use crate::native::compile::role::Role;
use crate::native::inspect::fortran_source::Intent;
use henson_core::ir::{Mode, Parameter, Step};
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

    /// An input is copied unless the signature of `callee` or its code shows that it is only read.
    pub fn array_uses(&self, step: &Step, callee: &Callee) -> ArrayUses {
        let functions = OnceCell::new();
        let symbol = callee.source_symbol();
        let is_only_read = |index: usize| match callee.actual(index) {
            None => step.trust,
            Some(_) if callee.intent(index) == Some(Intent::Reads) => true,
            Some((_, actual)) if actual.is_constant && !callee.is_fortran() => true,
            Some(_) => {
                !callee.takes_descriptor(index)
                    && functions.get_or_init(|| self.functions()).only_reads(symbol, index)
            }
        };
        let is_strided = |index: usize| {
            callee.takes_descriptor(index)
                && functions.get_or_init(|| self.functions()).follows_strides(symbol, index)
        };
        let mut uses = ArrayUses { copied: Vec::new(), strided: Vec::new() };
        for (index, Parameter { mode, ty, .. }) in step.signature.params.iter().enumerate() {
            if *mode == Mode::In && ty.element().is_some() && !is_only_read(index) {
                uses.copied.push(index);
            } else if ty.dimensions().is_some() && is_strided(index) {
                uses.strided.push(index);
            }
        }
        uses
    }
}

//! Finds the input arrays that a step's routine may write to. Each call gets a copy of those.

use super::signature::Callee;
use super::source_groups::Cluster;
use crate::compiler::gimple::Functions;
use crate::native::Build;
use crate::native::compile::role::Role;
use crate::native::inspect::dwarf::Form;
use crate::native::inspect::fortran_source::Intent;
use henson_core::ir::{Mode, Step};
use std::cell::OnceCell;

/// What the compiler makes of a cluster's sources. They are compiled for that only if a signature says too little.
pub struct Analysis<'a> {
    build: &'a Build<'a>,
    cluster: &'a Cluster<'a>,
    dumps: OnceCell<Vec<String>>,
}

impl<'a> Analysis<'a> {
    pub fn new(build: &'a Build, cluster: &'a Cluster) -> Self {
        Self { build, cluster, dumps: OnceCell::new() }
    }

    fn functions(&self) -> Functions<'_> {
        let dumps = self.dumps.get_or_init(|| {
            let Cluster { files, settings, .. } = self.cluster;
            // A compiler other than GCC has no such dump, and neither has a prebuilt object.
            let objects = self.build.objects(files, &settings.compile, Role::Analysed);
            let read = |object| std::fs::read_to_string(Role::dump(object)).ok();
            objects.unwrap_or_default().iter().map(AsRef::as_ref).filter_map(read).collect()
        });
        let mut functions = Functions::default();
        dumps.iter().for_each(|dump| functions.add(dump));
        functions
    }

    /// The places of the inputs that neither the signature of `callee` nor its code shows to be only read.
    pub fn unsafe_inputs(&self, step: &Step, callee: &Callee) -> Vec<usize> {
        let functions = OnceCell::new();
        let symbol = callee.symbol.split('.').next().unwrap_or_default();
        let is_only_read = |index: usize| match callee.own(index) {
            None => step.trust,
            Some(_) if callee.intent(index) == Some(Intent::Reads) => true,
            Some((_, shape)) if shape.is_constant && !callee.is_fortran() => true,
            Some((_, shape)) => {
                !matches!(shape.form, Form::Descriptor(_))
                    && functions.get_or_init(|| self.functions()).only_reads(symbol, index)
            }
        };
        let parameters = step.signature.params.iter().enumerate();
        let inputs =
            parameters.filter(|(_, each)| each.mode == Mode::In && each.ty.element().is_some());
        inputs.map(|(index, _)| index).filter(|&index| !is_only_read(index)).collect()
    }
}

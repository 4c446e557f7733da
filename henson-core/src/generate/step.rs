//! The code that calls a step: it works out the computed parameters, checks lengths, and calls the
//! user's routine here or on another rank.

use super::expr::ExprWriter;
use super::names::{self, element_type, owned_type, step_symbol};
use super::python::python_call;
use super::statics::step_cost_check;
use super::task::{TaskHeader, Tasks};
use super::tokens::{declared_extents, number};
use super::variables::Variables;
use crate::ir::{Mode, Passing, RustFunction};
use crate::plan::*;
use crate::types::Type;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};

/// Whether a function can be declared for `routine`. The types of a Rust step may have no name
/// where the workflow is generated, so the body of such a step stands at each call.
pub fn has_function(routine: &Routine) -> bool {
    routine.is_flow() || routine.types().all(|ty| !matches!(ty, Type::Rust(_)))
}

/// Statements that bind the computed parameters and the outputs, and check the lengths of arrays.
pub fn prologue(exprs: &mut ExprWriter, routine: &Routine) -> TokenStream {
    let mut code = TokenStream::new();
    for parameter in routine.order.iter().map(|&index| &routine.parameters[index]) {
        let name = exprs.variables.name(parameter.variable);
        let shown = &parameter.name;
        if let Some(computed) = &parameter.computed {
            let value = exprs.value(computed);
            code.extend(quote! { let #name = #value; });
        }
        let extents = parameter.extents.iter();
        let extents: Vec<_> = extents.map(|own| own.as_ref().map(|own| exprs.value(own))).collect();
        let is_shaped = parameter.ty.dimensions().is_some();
        code.extend(match (extents.iter().flatten().next(), parameter.mode) {
            (Some(_), Mode::Out) if is_shaped && parameter.is_sized() => {
                quote! { let #name = #name.sized(#shown, [#(#extents),*])?; }
            }
            (Some(_), _) if is_shaped => {
                let declared = declared_extents(&extents);
                quote! { rt::expect_shape(#shown, &#name.extents(), #declared)?; }
            }
            (Some(length), Mode::Out) => quote! { let #name = #name.sized(#shown, #length)?; },
            (Some(length), _) => quote! { rt::expect_length(#shown, #name.len(), #length)?; },
            (None, Mode::Out) if parameter.is_returned() && !routine.is_flow() => {
                let ty = owned_type(&parameter.ty);
                quote! { let mut #name = <#ty>::default(); }
            }
            _ => quote! {},
        });
    }
    code
}

/// The pieces of a call of a step whose arguments are in the variables of its parameters.
pub struct StepBody {
    running: Ident,
    prologue: TokenStream,
    /// The statement that calls the routine, after which `outputs` are bound.
    call: TokenStream,
    outputs: Vec<Ident>,
    /// The whole call on this rank, with its outputs as the value.
    here: TokenStream,
}

impl StepBody {
    pub fn new(exprs: &mut ExprWriter, id: RoutineId) -> Self {
        let routine = &exprs.plan.routines[id];
        let running = names::running_step(exprs.plan, id);
        // The caller adds its line to any failure in here.
        let prologue = exprs.without_line(|exprs| prologue(exprs, routine));
        let call = match &routine.implementation {
            Implementation::Rust(function) => {
                rust_call(&mut exprs.variables, routine, function, &running)
            }
            Implementation::Python { module, function } => {
                python_call(&mut exprs.variables, routine, [module, function], &running)
            }
            _ => native_call(&mut exprs.variables, routine, &running),
        };
        let mut outputs: Vec<_> =
            (0..routine.returns.len()).map(|index| format_ident!("result{index}")).collect();
        let call = match tuple(&outputs) {
            _ if outputs.is_empty() => quote! { #call; },
            results => quote! { let #results = #call; },
        };
        let returned = routine.parameters.iter().filter(|parameter| parameter.is_returned());
        outputs.extend(exprs.variables.names(returned.map(|parameter| parameter.variable)));
        let check = step_cost_check(exprs.plan, id);
        let all = tuple(&outputs);
        let here = quote! { #check #call Ok(#all) };
        Self { running, prologue, call, outputs, here }
    }

    /// The call on this rank.
    pub fn local(&self) -> TokenStream {
        let Self { running, prologue, here, .. } = self;
        quote! { rt::named(&#running, || { #prologue #here }) }
    }

    /// The call on whichever rank the runtime picks. It adds the step's task, which has `header`.
    pub fn placed(
        &self,
        variables: &mut Variables,
        routine: &Routine,
        tasks: &mut Tasks,
        header: TaskHeader,
    ) -> TokenStream {
        let Self { running, prologue, call, outputs, here } = self;
        let mut shaped = ShapedCaptures::default();
        let capture = |index: usize| match routine.parameters[index].ty {
            Type::Shaped(..) => shaped.add(variables, routine, index),
            _ => capture_parameter(variables, routine, index),
        };
        let (captures, bindings): (Vec<_>, TokenStream) =
            (0..routine.parameters.len()).map(capture).unzip();
        let ShapedCaptures { packing, outlines, views } = shaped;
        let body = quote! {
            #bindings
            if let rt::TaskOp::Call(writer) = task_op { #call #(writer.put(&#outputs);)* }
        };
        let task = tasks.add(header, body);
        let results = outputs.iter().map(|_| quote! { reader.take() });
        quote! {
            rt::named(&#running, || {
                #prologue
                #packing
                let task_captures = [#(#captures),* #(, #outlines)*];
                let here = || { #views #here };
                unsafe {
                    rt::placed(rt::cost_estimate!(false, false), &#task, &task_captures, |reader| (#(#results),*), here)
                }
            })
        }
    }
}

/// What a call that may go to another rank needs for its shaped parameters.
#[derive(Default)]
struct ShapedCaptures {
    /// The statements that make each array dense, and encode its outline.
    packing: TokenStream,
    /// The captures of the outlines, which follow those of all parameters.
    outlines: Vec<TokenStream>,
    /// The statements that bind the parameters to the dense arrays, for a call on this rank.
    views: TokenStream,
}

impl ShapedCaptures {
    /// As [`capture_parameter`].
    fn add(
        &mut self,
        variables: &mut Variables,
        routine: &Routine,
        index: usize,
    ) -> (TokenStream, TokenStream) {
        let Parameter { name: shown, variable, ty, mode, .. } = &routine.parameters[index];
        let name = variables.name(*variable);
        let [items, outline] = ["items", "outline"].map(|word| format_ident!("{word}{index}"));
        let [index, outline_index] =
            [index, routine.parameters.len() + self.outlines.len()].map(number);
        let element = element_type(ty);
        let count = ty.dimensions();
        let (whole, capture, view) = match mode {
            Mode::In => (
                quote! { #name },
                quote! { rt::Capture::items(&#items, rt::CaptureMode::Whole) },
                quote! { view },
            ),
            _ => (
                quote! { #name.view() },
                quote! { rt::Capture::output(&mut #items) },
                quote! { view_mut },
            ),
        };
        self.packing.extend(quote! {
            let #outline = rt::Outline::of(&#whole.located().field(""), #count);
            let mut #items = #name.flat();
        });
        self.outlines.push(quote! { #outline.capture() });
        let binding = quote! {
            let #name = unsafe { task_captures[#index].get_shaped::<#element>(&task_captures[#outline_index]) };
            let mut #name = #name.#view::<#count>(#shown)?;
        };
        self.views.extend(binding.clone());
        (capture, binding)
    }
}

/// The parameter at `index` as an `rt::Capture`, and the statements that bind it again in the task.
fn capture_parameter(
    variables: &mut Variables,
    routine: &Routine,
    index: usize,
) -> (TokenStream, TokenStream) {
    let Parameter { variable, ty, mode, computed, .. } = &routine.parameters[index];
    let name = variables.name(*variable);
    let is_owned = computed.is_some() || routine.passing(index) == Passing::Value;
    let to_owned = is_owned.then(|| quote! { .to_owned() });
    let index = number(index);
    let element = element_type(ty);
    let array = quote! { let #name = unsafe { task_captures[#index].get_array::<#element>() }; };
    match (ty, mode) {
        (Type::Str, _) => (
            quote! { rt::Capture::text(&#name) },
            quote! { let #name = unsafe { task_captures[#index].get_text() } #to_owned; },
        ),
        (Type::Array(_), Mode::In) => (
            quote! { rt::Capture::items(&#name[..], rt::CaptureMode::Whole) },
            quote! { #array let #name = #name.items() #to_owned; },
        ),
        (Type::Array(_), _) => (
            quote! { rt::Capture::output(#name) },
            quote! { #array let #name = #name.items_mut(); },
        ),
        _ => (
            quote! { rt::Capture::value(#name) },
            quote! { let mut #name: #element = task_captures[#index].get(); },
        ),
    }
}

/// Calls a C, C++ or Fortran routine by the convention of [`step_symbol`].
fn native_call(variables: &mut Variables, routine: &Routine, running: &Ident) -> TokenStream {
    let mut strings = TokenStream::new();
    let argument = |parameter: &Parameter| {
        let name = variables.name(parameter.variable);
        let element = element_type(&parameter.ty);
        match (&parameter.ty, parameter.mode) {
            (Type::Str, _) => {
                strings.extend(quote! { let #name = rt::c_string(&#name)?; });
                (
                    quote! { _: *const ::std::ffi::c_char, _: usize },
                    quote! { #name.as_ptr(), #name.count_bytes() },
                )
            }
            (Type::Shaped(..), Mode::In) => {
                (quote! { _: &rt::NativeArgument }, quote! { &rt::NativeArgument::input(#name) })
            }
            (Type::Shaped(..), _) => {
                (quote! { _: &rt::NativeArgument }, quote! { &rt::NativeArgument::written(#name) })
            }
            (Type::Array(_), Mode::In) => {
                (quote! { _: *const #element, _: usize }, quote! { #name.as_ptr(), #name.len() })
            }
            (Type::Array(_), _) => {
                (quote! { _: *mut #element, _: usize }, quote! { #name.as_mut_ptr(), #name.len() })
            }
            (_, Mode::In) => (quote! { _: #element }, quote! { #name }),
            _ => (quote! { _: *mut #element }, quote! { &mut #name }),
        }
    };
    let (types, values): (Vec<_>, Vec<_>) = routine.parameters.iter().map(argument).unzip();
    let symbol = format_ident!("{}", step_symbol(&routine.name));
    let result = routine.returns.iter().map(|(_, ty)| owned_type(ty));
    quote! {{
        unsafe extern "C" { fn #symbol(#(#types),*) #(-> #result)*; }
        #strings
        rt::native(&#running, || unsafe { #symbol(#(#values),*) })?
    }}
}

fn rust_call(
    variables: &mut Variables,
    routine: &Routine,
    function: &RustFunction,
    running: &Ident,
) -> TokenStream {
    let value = |(parameter, passing): (&Parameter, &Passing)| {
        let name = variables.name(parameter.variable);
        match (passing, &parameter.ty) {
            (Passing::Value, Type::Shaped(..)) => quote! { #name.to_array() },
            (Passing::OwnerReference, Type::Shaped(..)) => quote! { &#name.to_array() },
            (_, Type::Shaped(..)) | (Passing::Value, _) | (Passing::Reference, Type::Rust(_)) => {
                quote! { #name }
            }
            (Passing::Reference, _) => quote! { &#name },
            (Passing::OwnerReference, _) => quote! { &#name[..].to_owned() },
            (Passing::Mutable, Type::Scalar(_)) => quote! { &mut #name },
            (Passing::Mutable, _) => quote! { &mut *#name },
        }
    };
    let values = routine.parameters.iter().zip(&function.passing).map(value);
    let path = function.path.iter().map(|segment| match segment.as_str() {
        "self" => format_ident!("self"),
        name => Ident::new_raw(name, Span::call_site()),
    });
    let call = quote! { rt::rust(&#running, || #(#path)::*(#(#values),*))? };
    let call = match function.returns_result {
        true => quote! { rt::returned(#call)? },
        false => call,
    };
    if routine.returns.iter().all(|(_, ty)| ty.dimensions().is_none()) {
        return call;
    }
    let names: Vec<_> = (0..routine.returns.len()).map(|at| format_ident!("result{at}")).collect();
    let unwraps =
        routine.returns.iter().map(|(_, ty)| ty.dimensions().map(|_| quote! { .into_shaped() }));
    quote! { match #call { (#(#names),*) => (#(#names #unwraps),*) } }
}

/// A tuple of `names`, or the name alone if there is just one.
fn tuple(names: &[Ident]) -> TokenStream {
    match names {
        [one] => quote! { #one },
        _ => quote! { (#(#names),*) },
    }
}

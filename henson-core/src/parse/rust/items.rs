//! The items of a Rust file or module, indexed by name.

use proc_macro2::TokenTree;
use std::collections::HashMap;
use syn::ext::IdentExt;

pub struct ItemIndex {
    pub all: Vec<syn::Item>,
    /// The indices of the functions and statics, including those in `thread_local!`.
    indices: HashMap<String, Vec<usize>>,
}

/// The variables that `call` declares, if it is a `thread_local!`.
pub fn thread_locals(call: &syn::Macro) -> Vec<String> {
    if call.path.segments.last().is_none_or(|last| last.ident != "thread_local") {
        return Vec::new();
    }
    let tokens: Vec<_> = call.tokens.clone().into_iter().collect();
    let name = |pair: &[TokenTree]| match pair {
        [TokenTree::Ident(word), TokenTree::Ident(name)] if word == "static" => {
            Some(name.unraw().to_string())
        }
        _ => None,
    };
    tokens.windows(2).filter_map(name).collect()
}

impl ItemIndex {
    pub fn new(all: Vec<syn::Item>) -> Self {
        let mut indices = HashMap::<_, Vec<_>>::new();
        for (index, item) in all.iter().enumerate() {
            let name = match item {
                syn::Item::Fn(function) => &function.sig.ident,
                syn::Item::Static(item) => &item.ident,
                syn::Item::Macro(item) => {
                    for name in thread_locals(&item.mac) {
                        indices.entry(name).or_default().push(index);
                    }
                    continue;
                }
                _ => continue,
            };
            indices.entry(name.unraw().to_string()).or_default().push(index);
        }
        Self { all, indices }
    }

    /// The functions and statics called `name`. `#[cfg]` may choose among several.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &syn::Item> + use<'_> {
        self.indices.get(name).into_iter().flatten().map(|&index| &self.all[index])
    }
}

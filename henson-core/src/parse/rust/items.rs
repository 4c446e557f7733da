//! The items of a Rust file or module, by their names.

use proc_macro2::TokenTree;
use std::collections::HashMap;
use syn::ext::IdentExt;

pub struct Items {
    pub all: Vec<syn::Item>,
    /// The places of the functions and statics, those of `thread_local!` included.
    places: HashMap<String, Vec<usize>>,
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

impl Items {
    pub fn new(all: Vec<syn::Item>) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        for (place, item) in all.iter().enumerate() {
            let name = match item {
                syn::Item::Fn(function) => &function.sig.ident,
                syn::Item::Static(item) => &item.ident,
                syn::Item::Macro(item) => {
                    for name in thread_locals(&item.mac) {
                        places.entry(name).or_default().push(place);
                    }
                    continue;
                }
                _ => continue,
            };
            places.entry(name.unraw().to_string()).or_default().push(place);
        }
        Self { all, places }
    }

    /// The functions and statics called `name`. `#[cfg]` may choose among several.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &syn::Item> + use<'_> {
        self.places.get(name).into_iter().flatten().map(|&place| &self.all[place])
    }
}

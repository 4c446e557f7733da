//! The items of a Rust file or module, by their names.

use std::collections::HashMap;
use syn::ext::IdentExt;

pub struct Items {
    pub all: Vec<syn::Item>,
    /// The places of the functions and statics.
    places: HashMap<String, Vec<usize>>,
}

impl Items {
    pub fn new(all: Vec<syn::Item>) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        for (place, item) in all.iter().enumerate() {
            let name = match item {
                syn::Item::Fn(function) => &function.sig.ident,
                syn::Item::Static(item) => &item.ident,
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

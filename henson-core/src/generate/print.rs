//! Generated code as text, for people to read.

use proc_macro2::TokenStream;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Stmt};

pub fn printed(file: TokenStream) -> String {
    let mut file = syn::parse2(file).expect("generated code is Rust");
    RemoveBrackets.visit_file_mut(&mut file);
    // This puts a blank line after each item of the module that takes several lines.
    let text = prettyplease::unparse(&file);
    text.replace("\n    }\n ", "\n    }\n\n ").replace("\n    };\n ", "\n    };\n\n ")
}

/// Removes the brackets that make no difference.
struct RemoveBrackets;

impl VisitMut for RemoveBrackets {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        // The printer puts back those that an operand needs.
        if let Expr::Paren(paren) = expr
            && !matches!(&*paren.expr, Expr::Closure(_))
        {
            *expr = std::mem::replace(&mut paren.expr, Expr::PLACEHOLDER);
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        visit_mut::visit_block_mut(self, block);
        if let Some(Stmt::Expr(Expr::Block(last), None)) = block.stmts.last_mut()
            && !last.block.stmts.iter().any(|statement| matches!(statement, Stmt::Item(_)))
        {
            let inner = std::mem::take(&mut last.block.stmts);
            block.stmts.pop();
            block.stmts.extend(inner);
        }
    }
}

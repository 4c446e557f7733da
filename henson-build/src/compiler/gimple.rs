//! Reads GCC's dump of a routine, to show that it writes nothing through a pointer, and to find which
//! of Fortran's units it uses.
//!
//! The dump is in SSA form, so each name has one value. Whatever is not understood counts as a
//! write, and as any unit.

use super::dump::{IntermediateCode, IoStatement};
use std::collections::{BTreeSet, HashMap, HashSet};

/// The functions of some dumps, by their symbols. Static ones may share a symbol.
pub struct Functions<'a>(HashMap<&'a str, Vec<Function<'a>>>);

struct Function<'a> {
    parameters: Vec<&'a str>,
    /// Its parameters and local variables.
    declared: HashSet<&'a str>,
    statements: Vec<&'a str>,
}

/// What a function does with a pointer, from the safest to the least safe.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Reads,
    Returns,
    Writes,
}

impl IntermediateCode for Functions<'_> {
    fn only_reads(&self, symbol: &str, index: usize) -> bool {
        self.use_of(symbol, index, &mut HashMap::new()) != Use::Writes
    }

    fn follows_strides(&self, symbol: &str, index: usize) -> bool {
        let reads_first_stride = |function: &Function| {
            let mut loaded = function.statements.iter().filter_map(|statement| {
                let load = sides(statement).1.strip_suffix("dim[0].stride")?;
                base(names(load).next()?)
            });
            loaded.any(|name| function.parameters.get(index) == Some(&name))
        };
        self.0.get(symbol).is_some_and(|functions| functions.iter().all(reads_first_stride))
    }

    fn io_statements(&self, symbol: &str, imports: &BTreeSet<String>) -> Option<Vec<IoStatement>> {
        let mut pending = vec![*self.0.get_key_value(symbol)?.0];
        let mut seen: HashSet<_> = pending.iter().copied().collect();
        let mut found = Vec::new();
        while let Some(symbol) = pending.pop() {
            for function in &self.0[symbol] {
                for statement in function.statements.iter().filter(|text| !is_branch(text)) {
                    let text = without_strings(statement);
                    // A function that is only named may be called back by a library.
                    let named =
                        names(&text).filter_map(|name| Some(*self.0.get_key_value(name)?.0));
                    pending.extend(named.filter(|name| seen.insert(name)));
                    let Some((callee, mut arguments)) = call(sides(&text).1) else { continue };
                    let callee = callee.trim_start_matches('*');
                    if let Some(verb) = callee.strip_prefix("_gfortran_st_") {
                        found.push(function.io_statement(verb, arguments.next()?));
                    }
                    let is_builtin = callee.starts_with("__builtin_") || callee.starts_with('.');
                    let is_known =
                        is_builtin || self.0.contains_key(callee) || imports.contains(callee);
                    // A derived type's own I/O routine is called through its table of methods.
                    if !is_known || callee == "_gfortran_transfer_derived" {
                        return None;
                    }
                }
            }
        }
        Some(found)
    }
}

impl<'a> Functions<'a> {
    pub fn parse(dumps: &'a [String]) -> Self {
        let texts = dumps.iter().flat_map(|dump| dump.split("\n;; Function ").skip(1));
        let mut functions = HashMap::<_, Vec<_>>::new();
        for (symbol, function) in texts.filter_map(Function::parse) {
            functions.entry(symbol).or_default().push(function);
        }
        Self(functions)
    }

    fn use_of(&self, symbol: &str, index: usize, known: &mut HashMap<(String, usize), Use>) -> Use {
        let key = (symbol.to_owned(), index);
        let Some(functions) = self.0.get(symbol) else { return library_use(symbol, index) };
        if let Some(&found) = known.get(&key) {
            return found;
        }
        // A recursive call writes only if something else does, which ends the whole search.
        known.insert(key.clone(), Use::Returns);
        let each = functions.iter().map(|function| self.follow(function, index, known));
        let found = each.max().unwrap_or(Use::Writes);
        known.insert(key, found);
        found
    }

    fn follow(
        &self,
        function: &Function,
        index: usize,
        known: &mut HashMap<(String, usize), Use>,
    ) -> Use {
        let Some(&parameter) = function.parameters.get(index) else { return Use::Writes };
        // The names whose values are computed from the pointer.
        let mut derived = HashSet::new();
        let mut found = Use::Reads;
        loop {
            let count = derived.len();
            for statement in &function.statements {
                let is_derived =
                    |name: &str| base(name) == Some(parameter) || derived.contains(name);
                let mentions = |text: &str| names(text).any(is_derived);
                // A parameter that appears without an SSA version lives in memory, where other code
                // can reach it.
                if names(&without_strings(statement)).any(|name| name == parameter) {
                    return Use::Writes;
                }
                if !mentions(statement) || is_branch(statement) {
                    continue;
                }
                if statement.starts_with("return ") {
                    found = Use::Returns;
                    continue;
                }
                let text = without_strings(statement);
                let (left, right) = sides(&text);
                let passes_on = match call(right) {
                    _ if mentions(left) && !function.is_ssa_name(left) => return Use::Writes,
                    Some((callee, arguments)) => {
                        let passed = arguments.enumerate().filter(|(_, text)| mentions(text));
                        match passed.map(|(index, _)| self.use_of(callee, index, known)).max() {
                            Some(Use::Writes) => return Use::Writes,
                            most => most == Some(Use::Returns),
                        }
                    }
                    None if left.is_empty() => return Use::Writes,
                    None => mentions(right) && !is_load(right),
                };
                if passes_on && !left.is_empty() {
                    if !function.is_ssa_name(left) {
                        return Use::Writes;
                    }
                    derived.insert(left.to_owned());
                }
            }
            if derived.len() == count {
                return found;
            }
        }
    }
}

impl<'a> Function<'a> {
    /// `text` starts with a name and then, in parentheses, the symbol.
    fn parse(text: &'a str) -> Option<(&'a str, Self)> {
        let (head, body) = text.split_once("\n{\n")?;
        let symbol = head.split_once(", funcdef_no=")?.0.rsplit_once(" (")?.1;
        let parameters = call(head.lines().next_back()?)?.1;
        let parameters: Vec<_> = parameters.filter_map(|text| names(text).last()).collect();
        let (declarations, code) = body.split_once("\n}")?.0.split_once("<bb ")?;
        let locals = declarations.lines().filter_map(|line| names(line).last());
        let declared = locals.chain(parameters.iter().copied()).collect();
        let statements = code.lines().map(|line| line.trim_start().trim_start_matches("# "));
        Some((symbol, Self { parameters, declared, statements: statements.collect() }))
    }

    /// gfortran fills a new structure for each statement, and passes its address as the `argument`.
    fn io_statement(&self, verb: &str, argument: &str) -> IoStatement {
        let assigned = |field: &str| {
            let start = format!("{}.{field} = ", argument.trim_start_matches('&'));
            self.statements
                .iter()
                .filter_map(move |text| text.strip_prefix(&start)?.strip_suffix(';'))
        };
        let mut units = assigned("common.unit").map(|value| value.parse().ok());
        let unit = units.next().flatten().filter(|&first| units.all(|other| other == Some(first)));
        IoStatement { verb: verb.into(), unit, has_advance: assigned("advance").next().is_some() }
    }

    /// Whether `text` is an SSA name, and so no place in memory.
    fn is_ssa_name(&self, text: &str) -> bool {
        names(text).eq([text])
            && base(text).is_some_and(|base| {
                base.is_empty() || self.declared.contains(base) || self.declared.contains(text)
            })
    }
}

/// What a library routine does with its parameter at `index`. An unknown one counts as writing.
fn library_use(symbol: &str, index: usize) -> Use {
    let is_printing = symbol.starts_with("_gfortran_transfer_") && symbol.ends_with("_write");
    match (symbol.trim_start_matches('*').trim_start_matches("__builtin_"), index) {
        ("memcpy" | "memmove" | "__memcpy_chk", 1) | ("fwrite" | "prefetch", 0) | ("memcmp", _) => {
            Use::Reads
        }
        (_, 1) if is_printing && symbol != "_gfortran_transfer_array_write" => Use::Reads,
        _ => Use::Writes,
    }
}

fn is_branch(statement: &str) -> bool {
    ["if ", "switch "].iter().any(|word| statement.starts_with(word))
}

/// The two sides of an assignment. Any other statement has nothing on its left.
fn sides(statement: &str) -> (&str, &str) {
    let text = statement.rsplit_once(';').map_or(statement, |(text, _)| text);
    text.split_once(" = ").unwrap_or(("", text))
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || "_.$".contains(letter)
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter| !is_in_name(letter)).filter(|name| !name.is_empty())
}

/// The variable of an SSA name, such as `x` for `x_3`.
fn base(name: &str) -> Option<&str> {
    let (base, version) = name.rsplit_once('_')?;
    version.parse::<u32>().is_ok().then_some(base)
}

fn without_strings(text: &str) -> String {
    let mut is_inside = false;
    let mut is_escaped = false;
    let is_outside = |&letter: &char| {
        is_inside ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        !is_inside
    };
    text.chars().filter(is_outside).collect()
}

/// Whether `text` gives what is at an address, and not an address.
fn is_load(text: &str) -> bool {
    let follows_star = |(at, _): (usize, &str)| text[at + 1..].starts_with(is_in_name);
    !text.contains('&')
        && (["MEM[", "MEM <", "->"].iter().any(|sign| text.contains(sign))
            || text.match_indices('*').any(follows_star))
}

/// The callee and the arguments of `f (a, b)`.
fn call(text: &str) -> Option<(&str, impl Iterator<Item = &str>)> {
    let text = text.strip_suffix(')')?;
    let mut depth = 0;
    let mut ends = vec![text.len()];
    for (at, letter) in text.char_indices().rev() {
        match letter {
            '>' if text[..at].ends_with('-') => {}
            ')' | ']' | '>' | '}' => depth += 1,
            '(' if depth == 0 => {
                let starts = ends.iter().rev().map(|end| end + 1);
                let ranges: Vec<_> =
                    [at + 1].into_iter().chain(starts).zip(ends.iter().rev().copied()).collect();
                let arguments = ranges.into_iter().map(|(start, end)| &text[start..end]);
                return Some((text[..at].strip_suffix(' ')?, arguments));
            }
            '(' | '[' | '<' | '{' => depth -= 1,
            ',' if depth == 0 => ends.push(at),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compiler::gcc::GCC;
    use crate::toolchain::tool;
    use henson_project::sources::Language;

    /// Each function of `source` whose name starts with `reads` or `writes` does that to its first parameter.
    fn check(language: Language, file: &str, source: &str, count: usize) {
        let folder = tempfile::tempdir().unwrap();
        let dump = folder.path().join("dump");
        std::fs::write(folder.path().join(file), source).unwrap();
        let mut command = GCC.find(language).unwrap().command();
        command.args(["-c", file]).args(GCC.dump.flags).arg((GCC.dump.output_flag)(&dump));
        tool::run(command.current_dir(&folder), "cannot compile").unwrap();
        let dump = std::fs::read_to_string(dump).unwrap();
        let functions = Functions::parse(std::slice::from_ref(&dump));
        let symbols = functions
            .0
            .keys()
            .filter(|name| name.starts_with("reads") || name.starts_with("writes"));
        assert_eq!(symbols.clone().count(), count);
        for symbol in symbols {
            assert_eq!(
                functions.only_reads(symbol, 0),
                symbol.starts_with("reads"),
                "{symbol} in {dump}"
            );
        }
    }

    #[test]
    fn a_write_is_found_however_the_pointer_gets_there() {
        let source = r#"
            #include <algorithm>
            #include <cstdio>
            #include <cstring>
            #include <numeric>
            #include <vector>
            #define APART __attribute__((noinline))
            struct Point { double x, y; };
            struct Visitor { virtual int visit(double*) = 0; };
            extern "C" {
            double* kept;
            void unknown(double*), unknown_of(double**);
            APART double* next(double* a) { return a + 1; }
            APART double tree(double* a, int n) { return n < 2 ? *a : tree(a, n / 2) * tree(a + n / 2, n / 2); }
            APART void fill(double* to, double* from, int n) { while (n--) to[n] = from[n]; }
            double reads_all(double* a, int n, double* out) {
              printf("%g \"a\", (a_1; x = y\n", a[0]), memcpy(out, a, 8 * n), fill(out, a, n);
              return std::accumulate(a, a + n, tree(a, n)) + *next(a) + *std::max_element(a, a + n);
            }
            double reads_fields(Point* p, int n) { return p[n].x * p->y; }
            double reads_rows(double (*u)[4], int n) { return u[n][n % 4]; }
            void writes_plainly(double* a, int n) { a[n] = 0; }
            void writes_field(Point* p, int n) { p[n].y = 0; }
            void writes_whole(Point* p, Point* q) { *p = *q; }
            void writes_in_callee(double* a, double* b, int n) { fill(a, b, n); }
            void writes_result(double* a) { *next(a) = 1; }
            void writes_either(double* a, double* b, int n) { while (n--) std::swap(a, b), *b = n; }
            void writes_by_number(double* a, long n) { *(double*)((long)a + n) = 1; }
            void writes_sorted(double* a, int n) { std::sort(a, a + n); }
            void writes_later(double* a) { kept = a; }
            void writes_unseen(double* a) { unknown(&a[2]); }
            void writes_by_address(double* a) { unknown_of(&a); }
            int writes_virtually(double* a, Visitor* v) { return v->visit(a) + 1; }
            void writes_by_copy(double* a, double* b, int n) { memcpy(a, b, n); }
            void writes_volatile(volatile double* a) { *a = 1; }
            void writes_in_assembly(double* a) { __asm__ volatile("" : : "r"(a) : "memory"); }
            }"#;
        check(Language::Cpp, "steps.cpp", source, 18);
        let source = "
            subroutine reads(a, n, s)
              real(8) a(n, *), s
              s = sum(a(:, 1)) + maxval(a(:, 2))
              print *, a(1, 1)
            end
            subroutine writes(a, n)
              real(8) a(n, *)
              a(:, 2) = a(:, 1)
            end
            subroutine writes_input(a)
              real(8) a(*)
              read *, a(2)
            end";
        check(Language::Fortran, "steps.f90", source, 3);
    }
}

//! A digest of native sources, by which the journal knows their code.
//!
//! Object code would not do: `assert` and Fortran's I/O put lines and paths into it, and Henson's own
//! headers put in code that changes from release to release. So this digests the text of the user's files,
//! without comments. Where it is not plain that some text is a comment, the text counts.

use super::Build;
use super::inspect::{fortran_source, imports};
use crate::cache;
use crate::compiler::SymbolKind;
use henson_project::error::{Context, Result};
use henson_project::sources::{Language, SourceFile};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::{Xxh3, xxh3_64, xxh3_64_with_seed};

/// Whether the object code of a call to `import` holds a line and a path, or comes from Henson's headers.
pub fn is_unstable_call(import: &str) -> bool {
    import.starts_with("__assert_")
        || SymbolKind::TakesSourceLine.matches(import)
        || imports::is_henson_api(import)
}

/// A digest of named texts, in their order.
pub fn digest_of<'a>(texts: impl IntoIterator<Item = (&'a Path, Vec<u8>)>) -> u64 {
    let mut digest = Xxh3::new();
    for (path, text) in texts {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        digest.update(&xxh3_64_with_seed(&text, xxh3_64(name)).to_le_bytes());
    }
    digest.digest()
}

impl Build<'_> {
    /// The digest of all that `objects` were made from, but for Henson's own headers. Those are the objects
    /// of `files`, which have none for Rust. Returns none unless Henson has compiled some of the user's sources.
    pub fn source_digest(
        &self,
        files: &[SourceFile],
        flags: &[String],
        objects: &[PathBuf],
    ) -> Result<Option<u64>> {
        let is_compiled = |file: &SourceFile| {
            matches!(file.language, Language::C | Language::Cpp | Language::Fortran)
                && !file.path.starts_with(&self.toolchain.cache.root)
        };
        let files: Vec<_> = files.iter().filter(|file| file.language != Language::Rust).collect();
        if files.len() != objects.len() || !files.iter().copied().any(is_compiled) {
            return Ok(None);
        }
        let base = self.base.display().to_string();
        let mut digest = Xxh3::new();
        for flag in flags.iter().map(String::as_str).chain(self.is_debug.then_some("-O0")) {
            let is_folder = flag.starts_with("-I") || flag.starts_with('/');
            digest.update(if is_folder { flag.replace(&base, "") } else { flag.into() }.as_bytes());
            digest.update(&[0]);
        }
        // Fortran's objects come last.
        let (fortran, others): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| file.language == Language::Fortran);
        for (file, object) in others.into_iter().chain(fortran).zip(objects) {
            if !is_compiled(file) {
                digest.update(&cache::contents([object])?.to_le_bytes());
                continue;
            }
            let has = |wanted| flags.iter().any(|flag| flag == wanted);
            let is_fixed = (fortran_source::is_fixed_form(&file.name) || has("-ffixed-form"))
                && !has("-ffree-form");
            let mut parts = Vec::new();
            for path in cache::inputs_of(object).iter().filter(|path| path.is_file()) {
                let form = path.extension().unwrap_or_default();
                // The cache has Henson's headers, and the modules that these same sources define.
                if path.starts_with(&self.toolchain.cache.root) {
                    // A list of dependencies stands for a header whose name could not be read from it.
                    if form == "d" {
                        return Ok(None);
                    }
                    continue;
                }
                let text = std::fs::read(path).cannot("read", path)?;
                let text = match file.language {
                    _ if form == "mod" || form == "smod" => text,
                    Language::Fortran => fortran_code(&text, is_fixed),
                    _ => c_code(text),
                };
                parts.push(digest_of([(&**path, text)]));
            }
            if parts.is_empty() {
                return Ok(None);
            }
            parts.sort_unstable();
            parts.iter().chain([&0]).for_each(|part| digest.update(&part.to_le_bytes()));
        }
        Ok(Some(digest.digest()))
    }
}

fn contains(text: &[u8], part: &[u8]) -> bool {
    text.windows(part.len()).any(|own| own == part)
}

/// C or C++ without comments, indentation and empty lines.
fn c_code(text: Vec<u8>) -> Vec<u8> {
    // A raw string may hold anything.
    if contains(&text, b"R\"") {
        return text;
    }
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    let spliced = lines.flat_map(|line| line.trim_ascii_end().strip_suffix(b"\\").unwrap_or(line));
    let text: Vec<u8> = spliced.copied().collect();
    let mut code = Vec::<u8>::new();
    let mut rest = &text[..];
    let mut has_gap = false;
    while let Some(&first) = rest.first() {
        let line = || rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len());
        let is_at_start = code.last().is_none_or(|&last| last == b'\n');
        let (length, is_blank) = match rest {
            [b'/', b'/', ..] => (line(), true),
            [b'/', b'*', inner @ ..] => (
                inner.windows(2).position(|two| two == b"*/").map_or(rest.len(), |at| at + 4),
                true,
            ),
            [b'\n', ..] => {
                has_gap = false;
                (1, is_at_start)
            }
            // This quote may separate digits, so the quotes of its line cannot be paired.
            [b'\'', ..] if !has_gap && code.last().is_some_and(u8::is_ascii_hexdigit) => {
                (line(), false)
            }
            [b'"' | b'\'', ..] => {
                let mut at = 1;
                while at < rest.len() && ![first, b'\n'].contains(&rest[at]) {
                    at += 1 + usize::from(rest[at] == b'\\');
                }
                (rest.len().min(at + 1), false)
            }
            _ => (1, first.is_ascii_whitespace()),
        };
        if !is_blank {
            code.extend((has_gap && !is_at_start).then_some(b' '));
            code.extend(&rest[..length]);
        }
        rest = &rest[length..];
        has_gap = is_blank;
    }
    code
}

/// Fortran without empty lines and plain comments.
fn fortran_code(text: &[u8], is_fixed: bool) -> Vec<u8> {
    let mut code = Vec::new();
    for line in text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end) {
        // Directives have a `$`, and the preprocessor knows nothing of Fortran's comments.
        let is_plain = [&b"$"[..], b"/*", b"*/", b"\\"].iter().all(|part| !contains(line, part))
            && !code.ends_with(b"\\\n");
        let start = match line.iter().position(|&byte| byte == b'!') {
            _ if !is_plain => None,
            _ if is_fixed && matches!(line, [b'c' | b'C' | b'*', ..]) => Some(0),
            // In the sixth column, a `!` continues a statement.
            Some(at) if at != 5 && line[..at].trim_ascii().is_empty() => Some(at),
            Some(at) => {
                let may_be_text = line[..at].iter().any(|byte| b"'\"#".contains(byte))
                    || line[..at]
                        .windows(2)
                        .any(|two| two[0].is_ascii_digit() && b"hH".contains(&two[1]));
                let goes_on = code.ends_with(b"&\n") || line.trim_ascii_start().starts_with(b"&");
                (!is_fixed && at > 6 && !may_be_text && !goes_on).then_some(at)
            }
            None => None,
        };
        let kept = line[..start.unwrap_or(line.len())].trim_ascii_end();
        if !kept.is_empty() || !is_plain {
            code.extend(kept);
            code.push(b'\n');
        }
    }
    code
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::Cache;
    use crate::native::Role;
    use crate::toolchain::mpi::MpiChoice;
    use crate::toolchain::{Progress, Toolchain};

    struct Silent;

    impl Progress for Silent {
        fn begin(&self, _: &str) {}
        fn tick(&self, _: &str) {}
        fn show(&self, _: &str) {}
    }

    /// The headers and the module of format 1 stand for those of any other release.
    #[test]
    fn a_change_to_hensons_own_headers_changes_no_digest() {
        let sources = [
            (
                "a.c",
                "#include <henson/data.h>\nvoid a(int* x) { henson_save_array(\"x\", x, 4, 1, 4); }",
            ),
            ("b.cpp", "#include <henson/data.hpp>\nint* b() { return henson::load<int>(\"x\"); }"),
            ("c.f90", "use henson\nreal :: x(2) = 0\ncall henson_save('x', x)\nend"),
            ("d.F90", "subroutine d\nuse henson\ncall henson_yield()\nend"),
        ];
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path();
        let files = sources.map(|(name, text)| {
            let path = base.join(name);
            std::fs::write(&path, text).unwrap();
            SourceFile { name: name.into(), language: Language::of(&path).unwrap(), path }
        });
        let cache = Cache::at(base.join("cache")).unwrap();
        let toolchain = Toolchain::find(cache, &MpiChoice::None, &Silent).unwrap();
        let [present, former] = ["include", "glue/format-1"].map(|api| {
            let build = Build {
                api: toolchain.runtime.join(api),
                ..Build::new(&toolchain, base, toolchain.cache.root.join(api), false, false)
            };
            let objects = build.objects(&files, &[], Role::Puppet).unwrap();
            (
                build.source_digest(&files, &[], &objects).unwrap().unwrap(),
                cache::contents(&objects).unwrap(),
            )
        });
        assert_eq!(present.0, former.0);
        assert_ne!(present.1, former.1);
    }

    #[test]
    fn only_comments_leave_c() {
        let code = |text: &str| String::from_utf8(c_code(text.into())).unwrap();
        assert_eq!(code("/* a\nb */\n\n  int  x; // c \\\n d\n#if/**/A\n"), "int x;\n#if A\n");
        for kept in [r#"f("a // \" /* b", '"', "  ");"#, "n = 1'0 + g(\"'//\");", "R\"(\n// a\n)\""]
        {
            assert_eq!(code(kept), kept);
        }
    }

    #[test]
    fn only_comments_leave_fortran() {
        let code = |text: &str, is_fixed| fortran_code(text.as_bytes(), is_fixed);
        assert_eq!(code("! a\n\n  call f(x) ! it's b\ncall g\n", false), b"  call f(x)\ncall g\n");
        assert_eq!(code("C a\n* b\n      END\n", true), b"      END\n");
        let kept = "!$omp parallel\nprint *, 'a!b&\n  more text!'\n#if A != 1\n     ! + 1\n";
        assert_eq!(code(kept, false), kept.as_bytes());
        assert_eq!(code(kept, true), kept.as_bytes());
    }
}

//! Which modules may import which: the order of the large parts, and no cycle in any folder.
//!
//! The sources are read with regular expressions, which is enough for code that rustfmt has laid
//! out. A module is named by its path, such as `policy::rule`. The crate's root is the empty name.

use std::collections::{BTreeMap, BTreeSet};

use regex::{Captures, Regex};

use crate::source::sources;

/// The children of a folder, in rows. A child may import those in earlier rows only.
type Rows = &'static [&'static [&'static str]];

/// The folders whose children have a fixed order. Each child of such a folder must be listed.
const LAYERS: &[(&str, Rows)] = &[
    (
        "",
        &[
            &["secret"],
            &["policy"],
            &["runner"],
            &["call"],
            &["adapter", "model"],
            &["wire"],
            &["bundle", "dialect", "store"],
            &["service"],
            &["api", "worker"],
            &["cli"],
            &["fuzzing"],
        ],
    ),
    (
        "service",
        &[
            &["threads"],
            &["gate", "journal"],
            &["session"],
            &["live"],
            &["catalog", "reports"],
            &["run_usage"],
            &["queue", "run", "start"],
            &["calls"],
            &["upkeep"],
            &["assembly"],
        ],
    ),
];

/// Stands for a folder's own file among its children.
const OWN_FILE: &str = "mod.rs";

/// Each module or child, with those that it imports.
type Graph = BTreeMap<String, BTreeSet<String>>;

#[test]
fn imports_run_one_way() {
    let imports = imports(&sources());
    let faults = LAYERS
        .iter()
        .flat_map(|(folder, rows)| order_faults(&imports, folder, rows));
    assert_eq!(faults.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn no_folder_has_an_import_cycle() {
    let imports = imports(&sources());
    let cycles: Vec<_> = imports
        .keys()
        .filter_map(|folder| cycle_in(&imports, folder))
        .collect();
    assert!(cycles.is_empty(), "import cycles:\n{}", cycles.join("\n"));
}

#[test]
fn a_backward_import_and_an_unlisted_child_are_found() {
    let imports = made_up(&[
        (
            "low.rs",
            "use crate::{high::{self, Thing}}; // crate::other::Named in a comment",
        ),
        (
            "high/mod.rs",
            "fn f() { crate::low::g(\"crate::other::Named\") }",
        ),
        ("high/part.rs", "fn f() { super::super::beside::g() }"),
        ("beside.rs", ""),
        ("other.rs", ""),
    ]);
    assert_eq!(
        order_faults(&imports, "", &[&["low"], &["high", "beside"]]),
        [
            "src/: high imports beside",
            "src/: low imports high",
            "src/: other is in no row"
        ]
    );
}

#[test]
fn a_cycle_is_found_through_exports_subfolders_and_the_folders_own_file() {
    let cycle = |own_code: &str, b: &str| {
        let own_file = format!("mod a;\nmod b;\npub use a::A;\npub use b::B as Bee;\n{own_code}");
        let files = [
            ("f/mod.rs", &*own_file),
            ("f/a.rs", "use super::Bee;"),
            ("f/b/mod.rs", ""),
            ("f/b/deep.rs", b),
        ];
        cycle_in(&made_up(&files), "f")
    };
    assert_eq!(cycle("struct Own;", "use crate::f::Own;"), None);
    assert_eq!(
        cycle("", "use crate::{f::{A, b}};").unwrap(),
        "src/f: a -> b -> a"
    );
    assert_eq!(
        cycle("", "fn f() { super::super::a::g() }").unwrap(),
        "src/f: a -> b -> a"
    );
    assert_eq!(
        cycle("struct Own(A);", "use crate::f::Own;").unwrap(),
        "src/f: a -> b -> mod.rs -> a"
    );
}

fn made_up(files: &[(&str, &str)]) -> Graph {
    let files = [("lib.rs", "")].iter().chain(files);
    imports(
        &files
            .map(|(name, text)| (name.to_string(), text.to_string()))
            .collect::<Vec<_>>(),
    )
}

fn order_faults(imports: &Graph, folder: &str, rows: Rows) -> Vec<String> {
    let row = |child: &str| rows.iter().position(|row| row.contains(&child));
    // The folder's own file puts the children together, so it comes after them all.
    let row = |child: &str| {
        if child == OWN_FILE {
            Some(rows.len())
        } else {
            row(child)
        }
    };
    let mut faults = Vec::new();
    for (child, imported) in between_children(imports, folder) {
        if row(&child).is_none() {
            faults.push(format!("src/{folder}: {child} is in no row"));
            continue;
        }
        let backward = imported.iter().filter(|other| row(other) >= row(&child));
        faults.extend(backward.map(|other| format!("src/{folder}: {child} imports {other}")));
    }
    faults
}

fn cycle_in(imports: &Graph, folder: &str) -> Option<String> {
    // Take away what imports nothing that is left. Whatever remains leads into a cycle.
    let mut graph = between_children(imports, folder);
    let next = |graph: &Graph, child: &str| {
        graph[child]
            .iter()
            .find(|it| graph.contains_key(*it))
            .cloned()
    };
    while let Some(leaf) = graph
        .keys()
        .find(|child| next(&graph, child).is_none())
        .cloned()
    {
        graph.remove(&leaf);
    }
    let (mut trail, mut child) = (Vec::new(), graph.keys().next()?.clone());
    while !trail.contains(&child) {
        trail.push(child.clone());
        child = next(&graph, &child)?;
    }
    let cycle: Vec<_> = trail.into_iter().skip_while(|it| *it != child).collect();
    Some(format!(
        "src/{}: {} -> {child}",
        folder.replace("::", "/"),
        cycle.join(" -> ")
    ))
}

/// The imports inside a folder, with each subfolder taken as a whole.
fn between_children(imports: &Graph, folder: &str) -> Graph {
    let mut graph = Graph::new();
    for (module, imported) in imports {
        let Some(child) = child_of(folder, module) else {
            continue;
        };
        let others = imported
            .iter()
            .filter_map(|it| child_of(folder, it))
            .filter(|it| *it != child);
        graph
            .entry(child.to_owned())
            .or_default()
            .extend(others.map(str::to_owned));
    }
    graph
}

/// The child of `folder` that holds `module`. `None` if the module is outside the folder.
fn child_of<'m>(folder: &str, module: &'m str) -> Option<&'m str> {
    match folder {
        _ if module == folder => Some(OWN_FILE),
        "" => module.split("::").next(),
        _ => module
            .strip_prefix(folder)?
            .strip_prefix("::")?
            .split("::")
            .next(),
    }
}

/// Each module, with the modules that define what it names.
fn imports(sources: &[(String, String)]) -> Graph {
    let reader = Reader::new();
    let library = sources.iter().filter(|(name, _)| name != "main.rs");
    let files: Files = library
        .map(|(name, text)| (module_name(name), reader.read(text)))
        .collect();
    let imported = |module: &str, file: &File| {
        let used = file.used.iter().map(|path| resolve(&files, module, path));
        // To pass on a child's name is not to depend on that child.
        let exported = file
            .exported
            .iter()
            .map(|path| resolve(&files, module, path));
        used.chain(exported.filter(|source| child_of(module, source).is_none()))
            .collect()
    };
    files
        .iter()
        .map(|(module, file)| (module.clone(), imported(module, file)))
        .collect()
}

fn module_name(file: &str) -> String {
    let path = if file == "lib.rs" {
        ""
    } else {
        file.trim_end_matches("/mod.rs")
    };
    path.trim_end_matches(".rs").replace('/', "::")
}

/// The module that defines what `path` names, when it is written in the module `from`.
fn resolve(files: &Files, from: &str, path: &str) -> String {
    let mut module = from.to_owned();
    for segment in path.split("::") {
        let child = format!("{module}::{segment}")
            .trim_start_matches("::")
            .to_owned();
        module = match segment {
            "crate" => String::new(),
            "self" => module,
            "super" => module.rsplit_once("::").unwrap_or_default().0.to_owned(),
            _ if files.contains_key(&child) => child,
            "*" => {
                let has_children = files
                    .keys()
                    .any(|it| it.starts_with(&format!("{module}::")));
                assert!(
                    module == from || !has_children,
                    "{from}: {path} hides what it imports"
                );
                break;
            }
            _ => match files[&module]
                .names
                .get(segment)
                .map(|path| resolve(files, &module, path))
            {
                Some(source)
                    if source != module
                        && (module == from || child_of(&module, &source).is_some()) =>
                {
                    source
                }
                _ => break,
            },
        };
    }
    module
}

type Files = BTreeMap<String, File>;

#[derive(Default)]
struct File {
    /// Each name that a `use` brings in, with its path.
    names: BTreeMap<String, String>,
    /// The paths in a `pub use`.
    exported: Vec<String>,
    /// The paths in a private `use`, and the paths and names in the code.
    used: Vec<String>,
}

struct Reader {
    /// Comments, literals, unit tests and `pub(in path)`.
    ignored: Regex,
    /// A module that is written out inside a file. Its `super` is that file.
    inline_module: Regex,
    use_statement: Regex,
    innermost_group: Regex,
    /// A path, a type, a constant or a called function, but no variable, field or method.
    named: Regex,
}

impl Reader {
    fn new() -> Self {
        let ignored = [
            r"//.*",
            r##"(?s)\bb?r#".*?"#|\bb?r"[^"]*"|"(\\.|[^"\\])*"|'\\?"'"##,
            r"(?ms)^#\[cfg\(test\)\]\nmod \w+ \{$.*?^\}",
            r"\(in [\w:]+\)",
        ];
        Self {
            ignored: Regex::new(&ignored.map(|it| format!("(?:{it})")).join("|")).unwrap(),
            inline_module: Regex::new(r"(?ms)\bmod \w+ \{$.*?^\}").unwrap(),
            use_statement: Regex::new(r"(pub(?:\(\w+\))? )?\buse ([^;]+);").unwrap(),
            innermost_group: Regex::new(r"([\w:]+)::\{([^{}]*)\}").unwrap(),
            named: Regex::new(r"\.\.|(?:\.|\bfn )\w+|(\w+(?:::\w+)+|\b[A-Z]\w*)|(\w+)[(!]")
                .unwrap(),
        }
    }

    fn read(&self, text: &str) -> File {
        let text = self.ignored.replace_all(text, "");
        let text = self.inline_module.replace_all(&text, |module: &Captures| {
            module[0]
                .replace("super::", "self::")
                .replace("self::self::", "super::")
        });
        let mut file = File::default();
        for statement in self.use_statement.captures_iter(&text) {
            for item in self.flatten(&statement[2]).split(',') {
                let path = item
                    .split(" as ")
                    .next()
                    .unwrap()
                    .trim()
                    .trim_end_matches("::self");
                let name = item
                    .trim_end_matches("::self")
                    .rsplit([':', ' '])
                    .next()
                    .unwrap();
                // `use log;` and `use tempfile::tempfile;` would lead back to themselves.
                if path.split("::").next() != Some(name) {
                    file.names.insert(name.to_owned(), path.to_owned());
                }
                let is_export = statement.get(1).is_some() && name != "*";
                if is_export {
                    &mut file.exported
                } else {
                    &mut file.used
                }
                .push(path.to_owned());
            }
        }
        let code = self.use_statement.replace_all(&text, "");
        let named = self
            .named
            .captures_iter(&code)
            .filter_map(|it| it.get(1).or(it.get(2)));
        file.used.extend(named.map(|path| path.as_str().to_owned()));
        file
    }

    /// Turns `a::{b, c::{d, e}}` into `a::b,a::c::d,a::c::e`.
    fn flatten(&self, tree: &str) -> String {
        let flatter = self.innermost_group.replace_all(tree, |group: &Captures| {
            let items = group[2]
                .split(',')
                .map(str::trim)
                .filter(|item| !item.is_empty());
            items
                .map(|item| format!("{}::{item}", &group[1]))
                .collect::<Vec<_>>()
                .join(",")
        });
        if flatter == tree {
            tree.to_owned()
        } else {
            self.flatten(&flatter)
        }
    }
}

//! Modules depend one way. Test code is left out, and a re-export counts as the file that defines the item.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree};

use crate::harness::repo_path;

/// Each top-level module may use only those of earlier lines.
const LAYERS: [&[&str]; 12] = [
    &["certificate", "contract", "crypto", "duration", "text"],
    &["trust"],
    &["json", "store"],
    &["api", "login"],
    &["document", "kubeconfig", "lifecycle", "schema"],
    &["fleet"],
    &["record", "runtime"],
    &["index"],
    &["agent", "drift", "replication"],
    &["operator"],
    &["cli"],
    &[""],
];
/// These decide, and know neither how the process runs nor how it reaches a cluster.
const PURE: [&str; 7] = ["contract", "fleet", "index", "lifecycle", "record", "schema", "trust"];

type ModulePath = Vec<String>;
type Graph = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

#[derive(Default)]
struct Module {
    children: Vec<String>,
    /// What each `use` at the top of the file binds.
    imports: BTreeMap<String, ModulePath>,
    /// The paths that its code names, those in private imports too.
    paths: Vec<ModulePath>,
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.into_iter().any(|list| list.path.is_ident("cfg") && list.tokens.to_string().contains("test"))
}

fn flatten(tree: &UseTree, mut path: ModulePath, found: &mut Vec<(String, ModulePath)>) {
    let (name, bound) = match tree {
        UseTree::Path(step) => return flatten(&step.tree, [path, vec![step.ident.to_string()]].concat(), found),
        UseTree::Group(group) => return group.items.iter().for_each(|tree| flatten(tree, path.clone(), found)),
        UseTree::Glob(_) => return found.push(("*".to_owned(), path)),
        UseTree::Name(name) => (&name.ident, &name.ident),
        UseTree::Rename(rename) => (&rename.ident, &rename.rename),
    };
    path.extend((name != "self").then(|| name.to_string()));
    found.push((if bound == "self" { path.last().unwrap().clone() } else { bound.to_string() }, path));
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(module) if is_for_tests(&module.attrs) => {}
            Item::Mod(module) if module.content.is_none() => self.children.push(module.ident.to_string()),
            Item::Use(import) if !is_for_tests(&import.attrs) => {
                let mut found = Vec::new();
                flatten(&import.tree, Vec::new(), &mut found);
                let is_private = matches!(import.vis, syn::Visibility::Inherited);
                self.paths.extend(found.iter().filter(|_| is_private).map(|(_, path)| path.clone()));
                self.imports.extend(found);
            }
            Item::Mod(_) | Item::Use(_) => {}
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        let names: ModulePath = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        self.paths.extend((names.len() > 1).then_some(names));
        visit::visit_path(self, path);
    }
}

struct Crate(BTreeMap<ModulePath, Module>);

impl Crate {
    fn read() -> Self {
        let mut all = Self(BTreeMap::new());
        all.add(Vec::new(), &repo_path("src/lib.rs"));
        all
    }

    fn add(&mut self, path: ModulePath, file: &Path) {
        let mut module = Module::default();
        module.visit_file(&syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap());
        for child in &module.children {
            let child = [path.clone(), vec![child.clone()]].concat();
            let files = [".rs", "/mod.rs"].map(|end| repo_path(&format!("src/{}{end}", child.join("/"))));
            self.add(child, files.iter().find(|file| file.exists()).unwrap());
        }
        self.0.insert(path, module);
    }

    /// The module that defines what `path` names in `from`. That is `from` itself for another crate's items.
    fn resolve(&self, from: &[String], path: &[String]) -> ModulePath {
        let (module, Some((first, rest))) = (&self.0[from], path.split_first()) else { return from.to_vec() };
        match first.as_str() {
            "crate" => self.resolve(&[], rest),
            "self" => self.resolve(from, rest),
            "super" => self.resolve(&from[..from.len() - 1], rest),
            _ if module.children.contains(first) => self.resolve(&[from, std::slice::from_ref(first)].concat(), rest),
            _ => match module.imports.get(first).filter(|import| import[0] != *first) {
                Some(import) => self.resolve(from, &[import, rest].concat()),
                None => from.to_vec(),
            },
        }
    }

    fn dependencies(&self) -> Graph {
        let used = |from: &ModulePath, module: &Module| {
            module.paths.iter().map(|path| self.resolve(from, path)).filter(|to| to != from).collect()
        };
        self.0.iter().map(|(from, module)| (from.clone(), used(from, module))).collect()
    }
}

/// The graph with everything below `depth` counted as its folder.
fn folded(graph: &Graph, depth: usize) -> Graph {
    let (fold, mut folded) = (|path: &ModulePath| path[..depth.min(path.len())].to_vec(), Graph::new());
    for (from, used) in graph {
        let (from, used) = (fold(from), used.iter().map(fold));
        folded.entry(from.clone()).or_default().extend(used.filter(|to| *to != from));
    }
    folded
}

/// The dependencies that lie on a circle.
fn circles(graph: &Graph) -> BTreeSet<String> {
    let reaches = |from: &ModulePath, goal: &ModulePath| {
        let (mut seen, mut open) = (BTreeSet::new(), vec![from]);
        while let Some(next) = open.pop() {
            open.extend(graph[next].iter().filter(|to| seen.insert(*to)));
        }
        seen.contains(goal)
    };
    let edges = graph.iter().flat_map(|(from, used)| used.iter().map(move |to| (from, to)));
    edges
        .filter(|(from, to)| reaches(to, from))
        .map(|(from, to)| format!("{} -> {}", from.join("::"), to.join("::")))
        .collect()
}

#[test]
fn no_files_or_folders_use_each_other_in_a_circle() {
    let graph = Crate::read().dependencies();
    let deepest = graph.keys().map(Vec::len).max().unwrap();
    let found: BTreeSet<_> = (1..=deepest).flat_map(|depth| circles(&folded(&graph, depth))).collect();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_circle_through_a_re_export_is_found() {
    let mut graph = Crate::read().dependencies();
    let [state, shared] = [["index", "state"], ["operator", "shared"]].map(|path| path.map(String::from).to_vec());
    assert!(graph[&shared].contains(&state), "{:?}", graph[&shared]);
    graph.get_mut(&state).unwrap().insert(shared);
    assert!(circles(&graph).contains("operator::shared -> index::state"));
}

#[test]
fn each_module_uses_only_the_layers_below_it() {
    let layer = |name: &str| {
        LAYERS.iter().position(|layer| layer.contains(&name)).unwrap_or_else(|| panic!("{name} has no layer"))
    };
    let mut wrong = Vec::new();
    for (from, used) in folded(&Crate::read().dependencies(), 1) {
        let from = from.concat();
        let is_wrong = |to: &String| layer(to) >= layer(&from) || (PURE.contains(&from.as_str()) && to == "runtime");
        wrong.extend(used.iter().map(|to| to.concat()).filter(is_wrong).map(|to| format!("{from} -> {to}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_command_line_uses_the_operator_only_to_start_it() {
    let graph = Crate::read().dependencies();
    let users = graph.iter().filter(|(from, used)| {
        from.first().is_some_and(|top| top == "cli") && used.iter().any(|to| to[0] == "operator")
    });
    assert_eq!(users.map(|(from, _)| from.join("::")).collect::<Vec<_>>(), ["cli::operator"]);
}

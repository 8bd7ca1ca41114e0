//! The core's module dependencies are layered and acyclic.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Each layer may import only itself and earlier layers.
const LAYERS: [&str; 9] =
    ["spec", "pool", "simd", "linalg", "solve", "readout", "sweep", "job", "models"];

/// The source of each module under `directory`, without its unit tests, by its path in the crate.
fn read_modules(directory: &Path, parent: &str, modules: &mut BTreeMap<String, String>) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let name = format!("{parent}{}::", path.file_stem().unwrap().to_str().unwrap());
        if path.is_dir() {
            read_modules(&path, &name, modules);
        } else if name != "lib::" {
            let source = fs::read_to_string(path).unwrap();
            let code = source.split("#[cfg(test)]").next().unwrap();
            modules.insert(name.replace("::mod::", "::"), code.to_owned());
        }
    }
}

/// The modules that each module uses.
fn read_imports() -> BTreeMap<String, BTreeSet<String>> {
    let mut modules = BTreeMap::new();
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), "", &mut modules);
    let owner = |path: &str| modules.keys().rfind(|module| path.starts_with(*module)).cloned();
    let used = |(name, code): (&String, &String)| {
        assert!(!code.contains("super::"), "{name} must import from `crate::`");
        let paths = code.split("use crate::").skip(1);
        let owners = paths.map(|path| owner(path).expect("an import names its module"));
        (name.clone(), owners.collect())
    };
    modules.iter().map(used).collect()
}

#[test]
fn no_module_uses_a_later_layer() {
    let layer = |module: &str| {
        let top = module.split("::").next();
        LAYERS.iter().position(|&layer| Some(layer) == top).expect("every module is in a layer")
    };
    for (module, used) in read_imports() {
        for other in used {
            assert!(layer(&other) <= layer(&module), "{module} uses {other}");
        }
    }
}

#[test]
fn module_dependencies_have_no_cycle() {
    let mut remaining = read_imports();
    assert!(remaining["job::"].contains("sweep::walk::"));
    let has_no_dependency = |used: &BTreeSet<_>, remaining: &BTreeMap<_, _>| {
        !used.iter().any(|m| remaining.contains_key(m))
    };
    while let Some(leaf) =
        remaining.keys().find(|&module| has_no_dependency(&remaining[module], &remaining)).cloned()
    {
        remaining.remove(&leaf);
    }
    assert!(remaining.is_empty(), "there is a cycle among {:?}", remaining.keys());
}

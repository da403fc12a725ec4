//! BMAD's own configuration: four TOML layers, and `config.yaml` in its old and new places.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::yaml;
use crate::input::{self, FileError};

/// The names that BMAD's own folder has had, newest first.
pub const BMAD_FOLDERS: [&str; 3] = ["_bmad", ".bmad", "bmad"];
pub const DEFAULT_OUTPUT: &str = "_bmad-output";

/// The modules that have a sprint file, weakest first: Game Dev Studio's two names, and the Method.
const MODULES: [&str; 3] = ["bmgd", "gds", "bmm"];
const TOML_LAYERS: [&str; 4] = [
    "_bmad/config.toml",
    "_bmad/config.user.toml",
    "_bmad/custom/config.toml",
    "_bmad/custom/config.user.toml",
];
/// The keys that have named the sprint file's folder, newest first.
pub const SPRINT_FOLDER_KEYS: [&str; 3] =
    ["implementation_artifacts", "sprint_artifacts", "dev_ephemeral_location"];
const MAX_PLACEHOLDERS: usize = 8;

/// The short keys of BMAD's configuration, with their values as written.
#[derive(Clone, Debug, Default)]
pub struct Config {
    toml: HashMap<String, String>,
    yaml: HashMap<String, String>,
}

impl Config {
    pub fn read(root: &Path) -> Result<Self, FileError> {
        let mut config = Self::default();
        for path in TOML_LAYERS.map(Path::new) {
            let text = input::read(root, path)?.unwrap_or_default();
            let layer = text.parse().map_err(|error| input::toml_fault(path, &text, &error))?;
            config.add_toml(&layer);
        }
        let installed = BMAD_FOLDERS.iter().find(|folder| root.join(folder).join("bmm").is_dir());
        let folder = Path::new(installed.unwrap_or(&BMAD_FOLDERS[0]));
        for module in ["", "core"].into_iter().chain(MODULES) {
            let file = folder.join(module).join("config.yaml");
            config.add_yaml(&input::read(root, &file)?.unwrap_or_default());
        }
        Ok(config)
    }

    fn add_toml(&mut self, layer: &toml::Table) {
        let modules = MODULES.map(|module| layer.get("modules")?.get(module));
        let tables = [layer.get("core")].into_iter().chain(modules).flatten();
        for (key, value) in tables.filter_map(toml::Value::as_table).flatten() {
            self.toml.extend(value.as_str().map(|value| (key.clone(), value.into())));
        }
    }

    fn add_yaml(&mut self, text: &str) {
        for section in yaml::sections(text) {
            self.yaml.extend(section.path_or_text().map(|value| (section.key.into(), value)));
        }
    }

    /// Every value of a key, strongest first: the TOML layers', then `config.yaml`'s.
    fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        let values = [self.toml.get(key), self.yaml.get(key)].into_iter().flatten();
        values.map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.values(key).next()
    }

    pub fn is_in_toml(&self, key: &str) -> bool {
        self.toml.contains_key(key)
    }

    /// The folders that a key names, strongest first.
    pub fn folders(&self, key: &str) -> impl Iterator<Item = PathBuf> {
        self.values(key).map(|value| self.expand(value))
    }

    /// Fills in placeholders. A relative result is relative to the project's root.
    pub fn expand(&self, path: &str) -> PathBuf {
        let mut path = path.replace('\\', "/");
        for _ in 0..MAX_PLACEHOLDERS {
            let filled = path.match_indices('{').find_map(|(start, _)| {
                let (key, rest) = path.get(start + 1..)?.split_once('}')?;
                let value = self.get(key).or((key == "output_folder").then_some(DEFAULT_OUTPUT))?;
                Some(format!("{}{value}{rest}", path.get(..start)?))
            });
            let Some(filled) = filled else { break };
            path = filled;
        }
        // An output folder that starts at the root may itself be put after `{project-root}/`.
        match path.rsplit_once("{project-root}") {
            Some((_, below)) => below.trim_start_matches('/').into(),
            None => path.into(),
        }
    }
}

//! The names of the settings, taken from their types so that the two cannot drift apart.

use serde_json::Value as Json;

use super::{Role, Settings};

/// A setting's dotted name and its default, if it has one.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    pub name: String,
    pub default: Option<toml::Value>,
}

/// Every setting in `[workflow]`, `[agent]` and `[forge]`.
pub fn keys() -> Vec<Key> {
    // JSON, unlike TOML, keeps the order of the fields and those that are unset.
    let defaults = serde_json::to_value(Settings::default()).unwrap_or_default();
    let mut keys = Vec::new();
    for (table, settings) in fields(&defaults) {
        keys.extend(fields(settings).map(|(name, default)| Key {
            name: format!("{table}.{name}"),
            default: toml::Value::try_from(default).ok(),
        }));
    }
    keys
}

fn fields(object: &Json) -> impl Iterator<Item = (&String, &Json)> {
    object.as_object().into_iter().flatten()
}

/// Every name that a file may hold, other than those under `[dependencies]`.
pub(super) struct Vocabulary {
    settings: Vec<String>,
    tables: Vec<String>,
}

impl Vocabulary {
    pub fn new(keys: &[Key]) -> Self {
        let mut settings: Vec<String> = keys.iter().map(|key| key.name.clone()).collect();
        let mut tables = ["workflow", "agent", "forge", "dependencies"].map(String::from).to_vec();
        for role in Role::ALL {
            let shared = keys.iter().filter_map(|key| key.name.strip_prefix("agent."));
            settings.extend(shared.map(|name| format!("agent.{role}.{name}")));
            tables.push(format!("agent.{role}"));
        }
        Self { settings, tables }
    }

    pub fn is_setting(&self, name: &str) -> bool {
        self.settings.iter().any(|known| known == name)
    }

    pub fn is_table(&self, name: &str) -> bool {
        self.tables.iter().any(|known| known == name)
    }

    /// What to do about a name that is not known.
    pub fn advice(&self, name: &str, is_table: bool) -> String {
        let nearest = self.nearest(name, is_table);
        let (typed, known) = (last_part(name).to_lowercase(), last_part(nearest));
        if ["base", "base_branch"].contains(&typed.as_str()) {
            "the base is no setting, so pass --base".into()
        } else if strsim::jaro_winkler(&crate::text::clip(&typed, 100), known) > 0.8 {
            format!("did you mean `{nearest}`?")
        } else {
            format!("remove it; the nearest setting is `{nearest}`")
        }
    }

    /// The known name most like `name`. The last part counts most, as the table may be the mistake.
    fn nearest(&self, name: &str, is_table: bool) -> &str {
        let name = crate::text::clip(name, 100).to_lowercase();
        let likeness = |known: &str| {
            2.0 * strsim::jaro_winkler(last_part(known), last_part(&name))
                + strsim::normalized_levenshtein(known, &name) / 2.0
        };
        let known = if is_table { &self.tables } else { &self.settings };
        known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).map_or("", String::as_str)
    }
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

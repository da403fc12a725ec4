//! What a branch's rulesets and classic protection demand, as far as a writer may read them.

use serde::Deserialize;
use serde_json::Value;

use crate::forge::Result;
use crate::forge::http::{Api, Call};
use crate::settings::MergeStrategy;

#[derive(Debug, Default)]
pub struct Rules {
    pub required_checks: Vec<String>,
    pub forbidden: Vec<MergeStrategy>,
    pub merge_queue: bool,
    /// The branch's latest commit.
    pub tip: Option<String>,
}

/// Each kind of rule has parameters of its own, and new kinds keep coming.
#[derive(Deserialize)]
struct Rule {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    parameters: Value,
}

pub async fn read(api: &Api, base: &str) -> Result<Rules> {
    let mut rules = rulesets(api, base).await?;
    // `branches/BASE/protection` says more, but only to administrators.
    let branch = api.send(Call::get(format!("branches/{base}"))).await?;
    let branch: Value = branch.optional()?.unwrap_or_default();
    rules.tip = branch["commit"]["sha"].as_str().map(Into::into);

    let required = &branch["protection"]["required_status_checks"];
    if required["enforcement_level"] != "off" {
        rules
            .required_checks
            .extend(names(&required["contexts"]).chain(names(&required["checks"])));
    }
    rules.required_checks.sort();
    rules.required_checks.dedup();
    Ok(rules)
}

/// Old servers lack the endpoint, and free private repositories are refused it.
pub async fn rulesets(api: &Api, base: &str) -> Result<Rules> {
    let mut rules = Rules::default();
    let listed = api.list::<Rule>(Call::get(format!("rules/branches/{base}")), None).await?;
    for Rule { kind, parameters } in listed.items {
        match kind.as_str() {
            "merge_queue" => rules.merge_queue = true,
            "required_linear_history" => rules.forbidden.push(MergeStrategy::Merge),
            "required_status_checks" => {
                rules.required_checks.extend(names(&parameters["required_status_checks"]));
            }
            "pull_request" => {
                let allowed: Vec<String> = names(&parameters["allowed_merge_methods"]).collect();
                let all = [MergeStrategy::Squash, MergeStrategy::Merge, MergeStrategy::Rebase];
                let left_out = |method: &MergeStrategy| !allowed.contains(&method.to_string());
                if !allowed.is_empty() {
                    rules.forbidden.extend(all.into_iter().filter(left_out));
                }
            }
            _ => {}
        }
    }
    Ok(rules)
}

/// The entries of a list of names, or of objects with a `context`.
fn names(list: &Value) -> impl Iterator<Item = String> {
    let entries = list.as_array().into_iter().flatten();
    entries.filter_map(|entry| entry.as_str().or(entry["context"].as_str())).map(Into::into)
}

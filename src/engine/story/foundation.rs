//! What a story is built on: the base, plus the work of unmerged stories that it depends on.

use std::collections::{BTreeMap, BTreeSet};

use super::Story;
use super::replay::apply;
use crate::engine::halt::Halt;
use crate::state::{Record, State};

pub struct Foundation {
    pub commit: String,
    /// The revision of each unmerged story in it.
    pub built_on: BTreeMap<String, u32>,
}

impl Foundation {
    pub fn base(commit: String) -> Self {
        Self { commit, built_on: BTreeMap::new() }
    }
}

/// One unmerged story's own work.
#[derive(Clone, PartialEq)]
struct Layer {
    key: String,
    revision: u32,
    from: String,
    to: String,
}

impl Story<'_> {
    /// Stacks the dependencies on the freshly fetched base, as soon as their dev is done.
    pub async fn foundation(&self) -> Result<Foundation, Halt> {
        let mut tried = None;
        loop {
            // Layers that conflict are being replayed, so wait for them to change.
            let untried =
                |state: &State| layers(state, self.index).filter(|new| tried.as_ref() != Some(new));
            let layers = self.run.ledger().wait_for(untried).await;
            if let Some(commit) = self.stack(self.fetch().await?, &layers).await? {
                let built_on =
                    layers.into_iter().map(|layer| (layer.key, layer.revision)).collect();
                return Ok(Foundation { commit, built_on });
            }
            tried = Some(layers);
        }
    }

    async fn stack(&self, base: String, layers: &[Layer]) -> Result<Option<String>, Halt> {
        let mut tip = base;
        for Layer { key, from, to, .. } in layers {
            if *from == tip {
                tip.clone_from(to);
                continue;
            }
            let merged = apply(self.run, from, to, &tip).await?;
            if !merged.conflicts.is_empty() {
                return Ok(None);
            }
            let message = format!("Story {key}, which is not merged yet");
            tip = self.repo().private_commit(&merged.tree, Some(&tip), &message).await?;
        }
        Ok(Some(tip))
    }
}

/// The unmerged stories that a story depends on, directly or not, in the order of the plan.
/// `None` while any of them has no finished work to offer.
fn layers(state: &State, index: usize) -> Option<Vec<Layer>> {
    let mut needed: BTreeSet<&String> = state.stories[index].depends_on.iter().collect();
    let mut layers = Vec::new();
    for story in state.stories[state.current_index.min(index)..index].iter().rev() {
        if needed.contains(&story.key) && !story.is_merged() {
            needed.extend(&story.depends_on);
            layers.push(layer(story)?);
        }
    }
    layers.reverse();
    Some(layers)
}

fn layer(story: &Record) -> Option<Layer> {
    let work = &story.work;
    let is_finished =
        story.dev_summary.is_some() && work.uncommitted.is_none() && work.conflicts.is_empty();
    let (from, to) = work.base_commit.clone().zip(story.commit.clone()).filter(|_| is_finished)?;
    Some(Layer { key: story.key.clone(), revision: work.revision, from, to })
}

/// Whether a story under this one has been fixed, or set aside, since this one was built on it.
pub fn is_built_on_stale_work(state: &State, index: usize) -> bool {
    state.stories[index].work.built_on.iter().any(|(key, &revision)| {
        let now = state.stories[..index].iter().rfind(|story| story.key == *key);
        now.is_none_or(|story| story.work.revision != revision)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::{StoryStatus, Work};

    fn developed(key: &str, depends_on: &[&str]) -> Record {
        Record {
            key: key.into(),
            depends_on: depends_on.iter().map(ToString::to_string).collect(),
            dev_summary: Some("done".into()),
            commit: Some(format!("{key}-head")),
            work: Work { base_commit: Some(format!("{key}-base")), ..Work::default() },
            ..Record::default()
        }
    }

    fn keys(state: &State, index: usize) -> Option<Vec<String>> {
        Some(layers(state, index)?.into_iter().map(|layer| layer.key).collect())
    }

    #[test]
    fn a_story_stands_on_its_own_lane_only() {
        let stories = [("a", &[][..]), ("b", &[]), ("c", &["a"]), ("d", &["c"])];
        let mut state = State {
            stories: stories.map(|(key, on)| developed(key, on)).into(),
            ..State::default()
        };
        assert_eq!(keys(&state, 3).unwrap(), ["a", "c"]);
        state.stories[0].work.uncommitted = Some("a fix".into());
        assert_eq!(keys(&state, 3), None);
        assert_eq!(keys(&state, 1).unwrap(), [""; 0]);
        state.stories[0].status = StoryStatus::Merged;
        assert_eq!(keys(&state, 3).unwrap(), ["c"]);
    }
}

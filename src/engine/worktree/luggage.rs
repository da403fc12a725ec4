//! Files that a story needs and git does not bring: uncommitted or ignored stories, BMAD's folders,
//! skills, and what `.worktreeinclude` lists. They are carried in, and kept out of commits.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::Worktree;
use crate::engine::halt::Halt;
use crate::engine::run::Run;
use crate::files::{copy, remove_if_present, write_durably};
use crate::git::{Change, Listing, ignore_pattern};
use crate::project::DevMethod;

const MANIFEST: &str = "dev-loop-luggage.json";
pub(super) const EXCLUDES: &str = "dev-loop-excludes";

#[derive(Default, PartialEq, Clone, Serialize, Deserialize)]
struct Manifest {
    carried: BTreeMap<PathBuf, Carried>,
    /// Tracked files whose changes stay out of commits: the user's edits, and the loop's own files.
    frozen: BTreeSet<PathBuf>,
    /// Untracked files that the setup command made.
    generated: BTreeSet<PathBuf>,
}

/// Both copies of a file as they were when it was last carried, in either direction.
#[derive(PartialEq, Clone, Copy, Serialize, Deserialize)]
struct Carried {
    theirs: Stamp,
    ours: Stamp,
}

/// A file's size and modification time, or `None` if there is no file.
type Stamp = Option<(u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    let meta = fs::symlink_metadata(path).ok().filter(|meta| !meta.is_dir())?;
    Some((meta.len(), meta.mtime(), meta.mtime_nsec()))
}

impl Worktree {
    /// Brings the worktree's luggage up to date. `joining` is the one file that may be committed.
    pub async fn carry_in(&self, run: &Run<'_>, joining: Option<&Path>) -> Result<(), Halt> {
        let (checkout, project) = (&run.site.repo, &run.office.world.project);
        let mut roots: Vec<PathBuf> =
            project.carried_folders().iter().map(|folder| run.in_repo(folder)).collect();
        roots.push(run.board());
        let (untracked, edited, included, tracked) = tokio::try_join!(
            checkout.list(Listing::Untracked, &roots),
            edited_by_user(run, &roots),
            listed_for_inclusion(run),
            self.git.list(Listing::Tracked, &roots),
        )?;
        let tracked: BTreeSet<PathBuf> = tracked.into_iter().collect();
        let state_file = run.in_repo(&project.state_file());
        // Once a story's file is in the commit, that copy is the newer one.
        let stories: BTreeSet<PathBuf> =
            run.ledger().state().stories.iter().map(|story| run.in_repo(&story.path)).collect();
        let untracked =
            untracked.into_iter().chain(included).filter(|path| !tracked.contains(path));
        // BMAD's own loop takes any edit of a tracked file for a dirty tree.
        let needs_clean_tree = matches!(run.crew.dev_method, DevMethod::BuildAuto(_));
        let may_overlay = |path: &PathBuf| !needs_clean_tree && !stories.contains(path);
        let edited = edited.into_iter().filter(|path| !tracked.contains(path) || may_overlay(path));
        let wanted: BTreeSet<PathBuf> = untracked
            .chain(edited)
            .filter(|path| Some(path.as_path()) != joining && *path != state_file)
            .filter(|path| path.to_str().is_some())
            .collect();

        let before = self.manifest();
        let mut manifest = Manifest { generated: before.generated.clone(), ..Manifest::default() };
        for path in wanted {
            let (theirs, ours) = (checkout.top().join(&path), self.git.top().join(&path));
            let Some(now) = stamp(&theirs) else { continue };
            // A move puts the committed version of a tracked file back.
            let fresh = |carried: &&Carried| {
                let in_place = stamp(&ours).is_some() && !tracked.contains(&path);
                carried.theirs == Some(now) && (in_place || carried.ours == stamp(&ours))
            };
            let carried = match before.carried.get(&path).filter(fresh) {
                Some(carried) => *carried,
                None => {
                    copy(&theirs, &ours)?;
                    Carried { theirs: Some(now), ours: stamp(&ours) }
                }
            };
            manifest.frozen.extend(tracked.get(&path).cloned());
            manifest.carried.insert(path, carried);
        }
        manifest.frozen.extend([run.board(), state_file]);
        for (path, carried) in &before.carried {
            let ours = self.git.top().join(path);
            let left_behind = !manifest.carried.contains_key(path) && !tracked.contains(path);
            if left_behind && Some(path.as_path()) != joining && carried.ours == stamp(&ours) {
                remove_if_present(&ours)?;
            }
        }
        self.store(run, &manifest).await
    }

    /// Brings in only what `.worktreeinclude` lists, such as the settings that tests need.
    pub async fn carry_in_included(&self, run: &Run<'_>) -> Result<(), Halt> {
        for path in listed_for_inclusion(run).await? {
            let theirs = run.site.repo.top().join(&path);
            if stamp(&theirs).is_some() {
                copy(&theirs, &self.git.top().join(path))?;
            }
        }
        Ok(())
    }

    /// Copies back the planning files that an agent wrote and no commit will hold.
    pub async fn carry_back(&self, run: &Run<'_>, key: &str) -> Result<(), Halt> {
        let mut manifest = self.manifest();
        let changed = self.changed_luggage(run, &manifest).await?;
        for path in &changed {
            let (theirs, ours) = (run.site.repo.top().join(path), self.git.top().join(path));
            let expected = manifest.carried.get(path).and_then(|carried| carried.theirs);
            if stamp(&theirs) == expected {
                copy(&ours, &theirs)?;
            } else {
                let beside = theirs.with_added_extension("from-the-agent");
                copy(&ours, &beside)?;
                let text =
                    format!("you and the agent both edited a file; see {}", beside.display());
                run.office.herald.warn(Some(key), text);
            }
            manifest
                .carried
                .insert(path.clone(), Carried { theirs: stamp(&theirs), ours: stamp(&ours) });
        }
        if changed.is_empty() { Ok(()) } else { self.store(run, &manifest).await }
    }

    /// Drops an agent's changes to carried planning files. The next furnishing restores them.
    pub async fn drop_luggage_changes(&self, run: &Run<'_>) -> Result<(), Halt> {
        for path in self.changed_luggage(run, &self.manifest()).await? {
            remove_if_present(&self.git.top().join(path))?;
            self.furnished.set(false);
        }
        Ok(())
    }

    async fn changed_luggage(
        &self,
        run: &Run<'_>,
        manifest: &Manifest,
    ) -> Result<Vec<PathBuf>, Halt> {
        let project = &run.office.world.project;
        let mut ignored =
            self.git.list(Listing::Ignored, &[run.in_repo(&project.artifacts)]).await?;
        ignored.retain(|path| {
            let in_project = path.strip_prefix(run.site.repo.prefix()).unwrap_or(path);
            let was = manifest.carried.get(path).and_then(|carried| carried.ours);
            let now = stamp(&self.git.top().join(path));
            let is_ours = project.is_planning_file(in_project) && !manifest.frozen.contains(path);
            is_ours && now.is_some() && now != was && path.to_str().is_some()
        });
        Ok(ignored)
    }

    /// Uncommitted changes that are somebody's work.
    pub async fn edits(&self) -> Result<Vec<Change>, Halt> {
        let manifest = self.manifest();
        let is_as_carried = |path: &PathBuf| {
            let carried = manifest.carried.get(path);
            carried.is_some_and(|carried| carried.ours == stamp(&self.git.top().join(path)))
        };
        let mut changes = self.git.changes(&[]).await?;
        changes.retain(|change| !is_as_carried(&change.path));
        Ok(changes)
    }

    /// Makes the index hold the work to commit on top of `parent`. Returns the paths that differ.
    pub async fn stage(&self, parent: &str) -> Result<Vec<PathBuf>, Halt> {
        let Manifest { carried, frozen, generated } = self.manifest();
        self.git.stage_all().await?;
        let staged = self.git.staged_since(parent).await?.into_iter();
        // Hidden files too, in case an agent added them by force.
        let stays_out = |path: &PathBuf| {
            frozen.contains(path) || carried.contains_key(path) || generated.contains(path)
        };
        let (left_out, work): (Vec<_>, Vec<_>) = staged.partition(stays_out);
        if !left_out.is_empty() {
            self.git.stage_from(parent, &left_out).await?;
        }
        Ok(work)
    }

    /// Keeps what the setup command made out of commits, as if the project ignored it.
    pub(super) async fn hide(&self, run: &Run<'_>, generated: Vec<PathBuf>) -> Result<(), Halt> {
        let mut manifest = self.manifest();
        manifest.generated.extend(generated.into_iter().filter(|path| path.to_str().is_some()));
        self.store(run, &manifest).await
    }

    fn manifest(&self) -> Manifest {
        let stored = fs::read(self.private(MANIFEST)).unwrap_or_default();
        serde_json::from_slice(&stored).unwrap_or_default()
    }

    async fn store(&self, run: &Run<'_>, manifest: &Manifest) -> Result<(), Halt> {
        // Our ignore file replaces the user's global one, so it begins with a copy of that.
        let mut excludes = fs::read(global_excludes(run).await?).unwrap_or_default();
        for path in manifest.carried.keys().chain(&manifest.generated) {
            excludes.extend(format!("\n{}", ignore_pattern(path)).bytes());
        }
        let manifest = serde_json::to_vec(manifest).map_err(io::Error::other)?;
        for (name, bytes) in [(EXCLUDES, excludes), (MANIFEST, manifest)] {
            if fs::read(self.private(name)).ok().as_ref() != Some(&bytes) {
                write_durably(&self.private(name), &bytes)?;
            }
        }
        Ok(())
    }
}

/// Tracked files that the user has changed since their checkout last agreed with the base.
pub async fn edited_by_user(run: &Run<'_>, under: &[PathBuf]) -> crate::git::Result<Vec<PathBuf>> {
    let checkout = &run.site.repo;
    // An unborn or unrelated branch shares nothing with the base.
    match checkout.merge_base("HEAD", &run.site.upstream.base_ref()).await {
        Ok(shared) => checkout.edited_since(&shared, under).await,
        Err(_) => checkout.list(Listing::Tracked, under).await,
    }
}

async fn listed_for_inclusion(run: &Run<'_>) -> crate::git::Result<Vec<PathBuf>> {
    let list = run.site.repo.top().join(".worktreeinclude");
    if list.is_file() { run.site.repo.list_matching(&list).await } else { Ok(Vec::new()) }
}

async fn global_excludes(run: &Run<'_>) -> Result<PathBuf, Halt> {
    let env = &run.office.world.env;
    let home = || Path::new(env.get("HOME").unwrap_or_default()).join(".config");
    let default = env.get("XDG_CONFIG_HOME").map_or_else(home, PathBuf::from).join("git/ignore");
    Ok(run.site.repo.config("core.excludesFile", "path").await?.map_or(default, PathBuf::from))
}

//! The forge of a project with no remote. A pull request is a Markdown file, CI is `ci_command`,
//! and a merge moves the local base.

use std::fs;
use std::path::PathBuf;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{
    Check, Forge, ForgeError, Merge, MergeOutcome, NewPull, Pull, PullState, Readiness, Repository,
    Result, Reviews,
};
use crate::checkout::{self, Obstacle};
use crate::files::write_durably;
use crate::git::{GitError, Repo};
use crate::settings::MergeStrategy;

pub struct Local {
    repo: Repo,
    /// Holds `1.md`, `2.md` and so on.
    pulls: PathBuf,
    board: PathBuf,
}

/// A pull request's file: this as JSON in a comment on the first line, then the title and the body.
#[derive(Serialize, Deserialize)]
struct Sheet {
    branch: String,
    base: String,
    /// The head that was to be merged, and the commit that the base was to move to. Written first,
    /// so the pull request is merged exactly if the base holds that commit.
    landing: Option<(String, String)>,
    closed: bool,
    #[serde(skip)]
    title: String,
    #[serde(skip)]
    body: String,
}

impl Local {
    /// `board` is the sprint file's path in the repository.
    pub fn new(repo: Repo, pulls: PathBuf, board: PathBuf) -> Self {
        Self { repo, pulls, board }
    }

    fn path(&self, number: u64) -> PathBuf {
        self.pulls.join(format!("{number}.md"))
    }

    fn last_number(&self) -> u64 {
        let names = fs::read_dir(&self.pulls)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name());
        names.filter_map(|name| name.to_str()?.strip_suffix(".md")?.parse().ok()).max().unwrap_or(0)
    }

    fn read(&self, number: u64) -> Result<Sheet> {
        let parse = |text: String| {
            let (head, rest) = text.strip_prefix("<!-- ")?.split_once(" -->\n# ")?;
            let (title, body) = rest.split_once("\n\n")?;
            Some(Sheet {
                title: title.into(),
                body: body.into(),
                ..serde_json::from_str(head).ok()?
            })
        };
        fs::read_to_string(self.path(number)).ok().and_then(parse).ok_or_else(|| {
            let cause =
                format!("pull request {} is missing or damaged", self.path(number).display());
            ForgeError::refused(cause, "remove the story's `pr_number` from loop-status.yaml")
        })
    }

    fn write(&self, number: u64, sheet: &Sheet) -> Result<()> {
        let write = || {
            let text = format!(
                "<!-- {} -->\n# {}\n\n{}",
                serde_json::to_string(sheet)?,
                sheet.title,
                sheet.body
            );
            fs::create_dir_all(&self.pulls)?;
            write_durably(&self.path(number), text.as_bytes())
        };
        write().map_err(|error| {
            ForgeError::refused(
                format!("cannot write a pull request: {error}"),
                "free some disk space",
            )
        })
    }

    async fn tip(&self, branch: &str) -> Result<Option<String>> {
        Ok(self.repo.resolve(&format!("refs/heads/{branch}")).await?)
    }
}

#[async_trait(?Send)]
impl Forge for Local {
    fn name(&self) -> String {
        "local".to_owned()
    }

    async fn inspect(&self, _base: &str, _strategy: MergeStrategy) -> Result<Repository> {
        Ok(Repository::default())
    }

    async fn find_pull(&self, branch: &str, base: &str) -> Result<Option<Pull>> {
        let is_wanted = |&number: &u64| {
            self.read(number).is_ok_and(|sheet| sheet.branch == branch && sheet.base == base)
        };
        match (1..=self.last_number()).rfind(is_wanted) {
            Some(number) => self.pull(number).await.map(Some),
            None => Ok(None),
        }
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        let Sheet { branch, base, landing, closed, body, .. } = self.read(number)?;
        let base_ref = format!("refs/heads/{base}");
        let is_on_base = async |commit: &str| self.repo.is_ancestor(commit, &base_ref).await;
        let (head, state, readiness) = match (landing, self.tip(&branch).await?) {
            (Some((head, landed)), _) if is_on_base(&landed).await? => {
                (head, PullState::Merged, Readiness::Ready)
            }
            (_, Some(head)) if is_on_base(&head).await? => {
                (head, PullState::Merged, Readiness::Ready)
            }
            (_, Some(head)) if !closed => {
                // CI must have tested the very files that the base will hold.
                let is_current = self.repo.is_ancestor(&base_ref, &head).await?;
                (
                    head,
                    PullState::Open,
                    if is_current { Readiness::Ready } else { Readiness::Behind },
                )
            }
            (_, head) => (head.unwrap_or_default(), PullState::Closed, Readiness::Ready),
        };
        let url =
            reqwest::Url::from_file_path(self.path(number)).map(String::from).unwrap_or_default();
        Ok(Pull { number, url, body, head, branch, base, state, draft: false, readiness })
    }

    async fn open_pull(&self, pull: &NewPull) -> Result<Pull> {
        let NewPull { branch, base, title, body, .. } = pull.clone();
        if let Some(open) =
            self.find_pull(&branch, &base).await?.filter(|pull| pull.state == PullState::Open)
        {
            return Ok(open);
        }
        let number = self.last_number() + 1;
        self.write(number, &Sheet { branch, base, landing: None, closed: false, title, body })?;
        self.pull(number).await
    }

    async fn update_pull(&self, number: u64, title: &str, body: &str) -> Result<()> {
        self.write(number, &Sheet { title: title.into(), body: body.into(), ..self.read(number)? })
    }

    /// There is nobody to ask and nothing to label.
    async fn assign(&self, _number: u64, _labels: &[String], _reviewers: &[String]) -> Result<()> {
        Ok(())
    }

    /// There are no drafts.
    async fn mark_ready(&self, _pull: &Pull) -> Result<()> {
        Ok(())
    }

    /// The engine runs `ci_command` itself, as it does beside any forge.
    async fn checks(&self, _commit: &str) -> Result<Vec<Check>> {
        Ok(Vec::new())
    }

    async fn failure_log(&self, check: &Check) -> Result<String> {
        Err(ForgeError::refused(
            format!("the local forge has no check `{}`", check.name),
            "use `ci_command`",
        ))
    }

    async fn rerun(&self, _checks: &[Check]) -> Result<bool> {
        Ok(false)
    }

    async fn reviews(&self, _number: u64) -> Result<Reviews> {
        Ok(Reviews::default())
    }

    async fn merge(&self, merge: &Merge) -> Result<MergeOutcome> {
        let Merge { number, head, base, .. } = merge;
        let base_tip = self.tip(base).await?.unwrap_or_default();
        let pull = self.pull(*number).await?;
        match pull.state {
            _ if pull.head != *head => return Ok(MergeOutcome::HeadMoved),
            PullState::Merged => return Ok(MergeOutcome::Merged),
            PullState::Closed => {
                return Ok(MergeOutcome::Refused("the pull request is closed".into()));
            }
            PullState::Open if pull.readiness == Readiness::Behind => {
                return Ok(MergeOutcome::Behind);
            }
            PullState::Open => {}
        }
        let (tree, message) =
            (format!("{head}^{{tree}}"), format!("{}\n\n{}", merge.title, merge.message));
        let landed = match merge.strategy {
            MergeStrategy::Squash => self.repo.commit_tree(&tree, &[&base_tip], &message).await?,
            MergeStrategy::Merge => {
                self.repo.commit_tree(&tree, &[&base_tip, head], &message).await?
            }
            MergeStrategy::Rebase => head.clone(),
        };
        self.write(
            *number,
            &Sheet { landing: Some((head.clone(), landed.clone())), ..self.read(*number)? },
        )?;
        match checkout::advance(&self.repo, base, &landed, &self.board).await? {
            Ok(()) => Ok(MergeOutcome::Merged),
            Err(Obstacle::Diverged) => Ok(MergeOutcome::Behind),
            Err(obstacle) => {
                let cause = format!("{base} cannot move, because {obstacle}");
                Err(ForgeError::refused(cause, "commit, stash or move aside what is in the way"))
            }
        }
    }

    async fn close_landed(&self, number: u64, _merge_commit: &str) -> Result<()> {
        self.write(number, &Sheet { closed: true, ..self.read(number)? })
    }
}

impl From<GitError> for ForgeError {
    fn from(error: GitError) -> Self {
        Self::refused(error.to_string(), "correct what git reports")
    }
}

//! Branches, and the refs under which the loop saves whatever it replaces.

use std::path::PathBuf;

use super::call::path_from;
use super::{Repo, Result};

/// Text made fit to be one component of a ref's name.
pub fn ref_component(text: &str) -> String {
    let words = text.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == '.'));
    let words = words.map(|word| word.trim_matches('.').replace("..", "_"));
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    // File systems allow 255 bytes, and git appends `.lock`.
    name[..name.floor_char_boundary(120)].trim_end_matches(['.', '-']).replace(".lock", "-lock")
}

impl Repo {
    /// Keeps a commit for good, and returns the ref that holds it.
    pub async fn save(&self, owner: &str, what: &str, commit: &str) -> Result<String> {
        let short = commit.get(..10).unwrap_or(commit);
        let name = format!("refs/bmad-dev-loop/saved/{}/{what}-{short}", ref_component(owner));
        self.set_ref(&name, commit).await?;
        Ok(name)
    }

    pub async fn set_ref(&self, name: &str, object: &str) -> Result<()> {
        self.git(["update-ref", "--no-deref", "--", name, object]).run().await
    }

    /// Moves a ref, unless someone else has moved it from `old`.
    pub async fn move_ref(&self, name: &str, old: &str, new: &str) -> Result<()> {
        self.git(["update-ref", "--", name, new, old]).run().await
    }

    /// Deletes a ref, unless someone else has moved it from `old`.
    pub async fn delete_ref(&self, name: &str, old: &str) -> Result<()> {
        self.git(["update-ref", "-d", "--", name, old]).run().await
    }

    /// Packs loose refs and objects, which every fetch and push would otherwise read one by one.
    /// Unlike `git gc`, it prunes nothing.
    pub async fn pack(&self) -> Result<()> {
        self.git(["pack-refs", "--all"]).uninterrupted().run().await?;
        self.git(["repack", "-d", "-q", "--local", "--no-write-bitmap-index"]).run().await
    }

    /// Whether a ref under `prefix` points at the object.
    pub async fn has_ref_to(&self, prefix: &str, object: &str) -> Result<bool> {
        let found = self.git(["for-each-ref", "--count=1", "--points-at", object, prefix]).read();
        Ok(!found.await?.is_empty())
    }

    /// A local branch's tip, and the working tree that has it checked out.
    pub async fn branch(&self, name: &str) -> Result<Option<(String, Option<PathBuf>)>> {
        let full = format!("refs/heads/{name}");
        let format = "--format=%(refname)%00%(objectname)%00%(worktreepath)";
        let listed = self.git(["for-each-ref", format, &full]).read().await?;
        // The pattern also matches branches below the name, as `main` does `main/x`.
        Ok(listed.split(|&byte| byte == b'\n').find_map(|line| {
            let mut fields = line.split(|&byte| byte == 0);
            fields.next().filter(|name| *name == full.as_bytes())?;
            let tip = super::call::text_from(fields.next()?);
            Some((tip, fields.next().filter(|path| !path.is_empty()).map(path_from)))
        }))
    }

    /// The branch that a symbolic ref such as `HEAD` names, in full.
    pub async fn symbolic_ref(&self, name: &str) -> Result<Option<String>> {
        self.git(["symbolic-ref", "-q", "--", name]).text_if_found().await
    }

    /// With no remote to ask: `main`, else the usual default, else the checked-out branch.
    pub async fn local_base(&self) -> Result<Option<String>> {
        let default = self.config("init.defaultBranch", "path").await?;
        for name in ["main", "master"].map(str::to_owned).into_iter().chain(default) {
            if self.branch(&name).await?.is_some() {
                return Ok(Some(name));
            }
        }
        let current = self.symbolic_ref("HEAD").await?;
        Ok(current.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned())))
    }

    pub async fn is_branch_name(&self, name: &str) -> Result<bool> {
        let (valid, _) =
            self.git(["check-ref-format", &format!("refs/heads/{name}")]).answer().await?;
        Ok(valid && !name.starts_with('-'))
    }
}

#[cfg(test)]
mod tests {
    use super::ref_component;

    #[test]
    fn hostile_titles_make_ordinary_names() {
        assert_eq!(ref_component("4-1-dry-run-mode"), "4-1-dry-run-mode");
        assert_eq!(ref_component("2.5-1-搜索"), "2.5-1-搜索");
        assert_eq!(ref_component("--x $(rm) ../a...b@{1}.lock"), "x-rm-a_.b-1-lock");
        assert_eq!(ref_component(&"é".repeat(200)).len(), 120);
    }
}

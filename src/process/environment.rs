//! Environment variables as a value, so that the library never reads the process's own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;

/// The variables in which forge CLIs look for a token.
const FORGE_TOKENS: [&str; 8] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITEA_TOKEN",
    "GITEA_SERVER_TOKEN",
    "FORGEJO_TOKEN",
    "GITLAB_TOKEN",
];

/// A complete set of environment variables. Children get these and no others.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    /// The variable's value, if it is set and is text.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(OsStr::new(name))?.to_str()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    #[must_use]
    pub fn with(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    /// Sets a variable unless the user has.
    #[must_use]
    pub fn with_default(mut self, name: &str, value: &str) -> Self {
        self.0.entry(name.into()).or_insert_with(|| value.into());
        self
    }

    #[must_use]
    pub fn without(mut self, name: &str) -> Self {
        self.0.remove(OsStr::new(name));
        self
    }

    pub fn forge_tokens(&self) -> impl Iterator<Item = &str> {
        FORGE_TOKENS.iter().filter_map(|name| self.get(name)).filter(|token| !token.is_empty())
    }

    /// A copy without the forge tokens, under their own names or any other.
    #[must_use]
    pub fn without_forge_tokens(&self) -> Self {
        // A stand-in such as `1` or `none` may well be another variable's honest value.
        let tokens: Vec<&str> = self.forge_tokens().filter(|token| token.len() >= 8).collect();
        self.iter()
            .filter(|(name, _)| !FORGE_TOKENS.iter().any(|token_name| name == token_name))
            .filter(|(_, value)| !tokens.iter().any(|token| value == token))
            .collect()
    }

    /// A copy that forgets the repository of whichever git hook or alias may have started us.
    #[must_use]
    pub fn without_repository(self) -> Self {
        ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"]
            .into_iter()
            .fold(self, Self::without)
    }

    /// Finds a program on this environment's `PATH`, or checks a path to one. The result is absolute,
    /// so that it means the same file from any working directory.
    pub fn which(&self, program: impl AsRef<OsStr>) -> Option<PathBuf> {
        let found = which::which_in(program, self.0.get(OsStr::new("PATH")), ".").ok()?;
        std::path::absolute(found).ok()
    }
}

impl<N: Into<OsString>, V: Into<OsString>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(variables: I) -> Self {
        let mut environment = Self::default();
        environment.extend(variables);
        environment
    }
}

impl<N: Into<OsString>, V: Into<OsString>> Extend<(N, V)> for Environment {
    fn extend<I: IntoIterator<Item = (N, V)>>(&mut self, variables: I) {
        self.0.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
    }
}

/// Names only: values may be secret.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forge_tokens_are_removed_under_any_name() {
        let env = Environment::from_iter([
            ("GH_TOKEN", "invented-token"),
            ("INPUT_TOKEN", "invented-token"),
            ("GITEA_TOKEN", "1"),
            ("CI", "1"),
        ]);
        assert_eq!(env.without_forge_tokens(), Environment::from_iter([("CI", "1")]));
    }
}

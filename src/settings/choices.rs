//! Settings that take one of a few words.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A word that is none of a setting's choices.
#[derive(Debug, thiserror::Error)]
#[error("`{word}` is not one of {}", choices.join(", "))]
pub struct UnknownChoice {
    word: String,
    choices: Vec<&'static str>,
}

/// An enum whose variants are words, spelled the same in files, flags and messages.
macro_rules! choice {
    ($(#[$meta:meta])* $name:ident { $($(#[$note:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub enum $name {
            $($(#[$note])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            pub const ALL: [Self; [$($word),+].len()] = [$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl FromStr for $name {
            type Err = UnknownChoice;

            fn from_str(word: &str) -> Result<Self, UnknownChoice> {
                let found = Self::ALL.into_iter().find(|choice| choice.as_str() == word);
                found.ok_or_else(|| UnknownChoice { word: word.into(), choices: vec![$($word),+] })
            }
        }

        impl TryFrom<String> for $name {
            type Error = UnknownChoice;

            fn try_from(word: String) -> Result<Self, UnknownChoice> {
                word.parse()
            }
        }
    };
}

choice! {
    /// What an agent is asked to do.
    Role {
        Story = "story",
        Dev = "dev",
        Review = "review",
        ReviewFix = "review-fix",
        VerifyFix = "verify-fix",
        CiFix = "ci-fix",
        ConflictFix = "conflict-fix",
        Instruction = "instruction",
    }
}

choice! {
    /// Which program plays an agent.
    #[derive(Default)]
    AgentKind {
        #[default]
        Auto = "auto",
        Claude = "claude",
        Codex = "codex",
        Opencode = "opencode",
        Gemini = "gemini",
        Copilot = "copilot",
        Command = "command",
    }
}

choice! {
    /// How a pull request joins the base.
    #[derive(Default)]
    MergeStrategy {
        #[default]
        Squash = "squash",
        Merge = "merge",
        Rebase = "rebase",
    }
}

choice! {
    /// Where pull requests live.
    #[derive(Default)]
    ForgeKind {
        #[default]
        Auto = "auto",
        Github = "github",
        Gitea = "gitea",
        Local = "local",
    }
}

choice! {
    /// Whose instructions the dev agent follows.
    #[derive(Default)]
    DevMethodChoice {
        /// BMAD's dev-story where it is installed, else the loop's own prompt.
        #[default]
        Auto = "auto",
        DevStory = "dev-story",
        BuiltIn = "built-in",
        BuildAuto = "build-auto",
    }
}

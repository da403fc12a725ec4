//! What a test can switch on.

use serde_json::Value;

/// The repository's settings and the server's habits. Protection applies to every base branch.
#[derive(Clone, Debug)]
pub struct Config {
    pub required_checks: Vec<String>,
    /// A branch must be up to date with its base.
    pub strict: bool,
    /// The approvals needed; there is one maintainer to give them. With any, that person's request
    /// for changes blocks too.
    pub approvals: usize,
    pub merge_queue: bool,
    /// Shows protection as rulesets instead of classic branch protection.
    pub rulesets: bool,
    /// The token is an administrator's: a merge that the rules forbid goes through.
    pub admin: bool,
    pub methods: Vec<&'static str>,
    pub writable: bool,
    pub archived: bool,
    pub has_workflows: bool,
    pub delete_branch_on_merge: bool,
    pub token: String,
    /// How many reads of a pull request still show the old head after a push.
    pub stale_reads: usize,
    /// How many reads of each new head say that mergeability is unknown.
    pub computing_reads: usize,
    /// An hourly quota to announce in headers. It is not enforced.
    pub quota: Option<u64>,
    /// Off, as on an old server: `merge-async` is a 404.
    pub merge_async: bool,
    /// Off, as on a merely compatible server: GraphQL and rules are 404s.
    pub graphql_and_rules: bool,
    /// Off, as for a fine-grained token: check runs are a 403.
    pub check_runs_readable: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            required_checks: Vec::new(),
            strict: false,
            approvals: 0,
            merge_queue: false,
            rulesets: false,
            admin: false,
            methods: vec!["squash", "merge", "rebase"],
            writable: true,
            archived: false,
            has_workflows: true,
            delete_branch_on_merge: false,
            token: super::TOKEN.to_owned(),
            stale_reads: 0,
            computing_reads: 0,
            quota: None,
            merge_async: true,
            graphql_and_rules: true,
            check_runs_readable: true,
        }
    }
}

/// A way for a request to go wrong. Unless it says otherwise, the request has no effect.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    Status(u16),
    /// A 403 for the secondary rate limit, with this `Retry-After` in seconds.
    RateLimit(u64),
    /// A 200 that is not JSON.
    Garbage,
    /// The connection closes.
    HangUp,
    /// The request takes effect, then the connection closes.
    LostReply,
    /// The request takes effect, then gets this status.
    StatusAfterEffect(u16),
    /// This status and body.
    Answer(u16, Value),
    /// A 307 to this URL.
    Redirect(String),
}

//! A request to a forge, described before it is sent.

use std::fmt;

use reqwest::{Method, Url};
use serde_json::Value;

/// A request. Its path is relative to the repository, and is escaped on the way out.
#[derive(Clone, Debug)]
pub struct Call {
    pub(super) method: Method,
    pub(super) body: Option<Value>,
    /// Whether it changes anything, which its method does not tell for GraphQL.
    pub(super) writes: bool,
    root: Option<Url>,
    segments: Vec<String>,
    query: Vec<(&'static str, String)>,
}

impl Call {
    pub fn get(path: impl AsRef<str>) -> Self {
        Self::new(Method::GET, path.as_ref(), None)
    }

    pub fn post(path: impl AsRef<str>, body: Value) -> Self {
        Self::new(Method::POST, path.as_ref(), Some(body))
    }

    pub fn put(path: impl AsRef<str>, body: Value) -> Self {
        Self::new(Method::PUT, path.as_ref(), Some(body))
    }

    pub fn patch(path: impl AsRef<str>, body: Value) -> Self {
        Self::new(Method::PATCH, path.as_ref(), Some(body))
    }

    /// A GraphQL operation at `root/graphql`, which must share the repository's origin.
    pub fn graphql(root: &Url, document: &str, variables: Value) -> Self {
        let body = serde_json::json!({ "query": document, "variables": variables });
        let writes = document.starts_with("mutation");
        Self { root: Some(root.clone()), writes, ..Self::post("graphql", body) }
    }

    fn new(method: Method, path: &str, body: Option<Value>) -> Self {
        let segments = path.split('/').filter(|part| !part.is_empty()).map(Into::into).collect();
        Self { writes: body.is_some(), method, body, root: None, segments, query: Vec::new() }
    }

    /// Appends one path segment, in which even a slash is escaped.
    pub fn segment(mut self, segment: &str) -> Self {
        self.segments.push(segment.to_owned());
        self
    }

    pub fn query(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    pub fn url(&self, repository: &Url) -> Url {
        let mut url = self.root.as_ref().unwrap_or(repository).clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(&self.segments);
        }
        if !self.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        url
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.segments.as_slice() {
            [] => write!(f, "{} of the repository", self.method),
            segments => write!(f, "{} {}", self.method, segments.join("/")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_change_the_shape_of_a_url() {
        let repository = Url::parse("https://forge.test/api/v1/repos/o/r").unwrap();
        let call = Call::get("branches/a#b?c%2e").segment("d/e").query("head", "o:f&g");
        assert_eq!(
            call.url(&repository).as_str(),
            "https://forge.test/api/v1/repos/o/r/branches/a%23b%3Fc%252e/d%2Fe?head=o%3Af%26g"
        );
        assert_eq!(Call::get("").url(&repository), repository);
    }
}

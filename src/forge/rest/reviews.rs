//! Requested changes. Only the words of people with write access get past this module.

use serde::Deserialize;

use super::User;
use crate::forge::http::{Api, Call};
use crate::forge::{ChangeRequest, Result, Reviews};
use crate::text;

const MAX_CHARS: usize = 16_000;

#[derive(Deserialize)]
struct Review {
    id: u64,
    state: String,
    user: Option<User>,
    body: Option<String>,
    /// GitHub only.
    author_association: Option<String>,
    /// Gitea only: whether the branch's rules count this reviewer.
    official: Option<bool>,
    /// Gitea only.
    dismissed: Option<bool>,
}

#[derive(Deserialize)]
struct Comment {
    body: String,
    user: Option<User>,
    path: Option<String>,
    line: Option<u64>,
    /// On Gitea a line of the file, on GitHub a place in the diff.
    position: Option<u64>,
}

pub async fn outstanding(api: &Api, number: u64) -> Result<Reviews> {
    let call = Call::get(format!("pulls/{number}/reviews"));
    let reviews = api.list(call, None).await?.if_offered()?;
    let mut change_requests = Vec::new();
    for (author, review) in unanswered(&reviews) {
        if can_write(api, author, review).await? {
            let call = Call::get(format!("pulls/{number}/reviews/{}/comments", review.id));
            let comments = api.list(call, None).await?.items;
            let text = describe(author, review, &comments);
            change_requests.push(ChangeRequest {
                id: review.id,
                author: text::line(author, 100),
                text,
            });
        }
    }
    Ok(Reviews { change_requests })
}

/// Change requests that were neither dismissed nor followed by their author's approval.
/// Reviews come oldest first.
fn unanswered(reviews: &[Review]) -> Vec<(&str, &Review)> {
    let mut standing = Vec::new();
    for review in reviews {
        let Some(User { login }) = &review.user else { continue };
        match review.state.as_str() {
            "CHANGES_REQUESTED" | "REQUEST_CHANGES" if review.dismissed != Some(true) => {
                standing.push((login.as_str(), review));
            }
            "APPROVED" | "DISMISSED" => standing.retain(|(author, _)| author != login),
            _ => {}
        }
    }
    standing
}

async fn can_write(api: &Api, login: &str, review: &Review) -> Result<bool> {
    #[derive(Deserialize)]
    struct Access {
        permission: String,
    }
    let call = Call::get("collaborators").segment(login).segment("permission");
    Ok(match api.send(call).await?.optional::<Access>()? {
        Some(access) => matches!(access.permission.as_str(), "write" | "admin" | "owner"),
        // Gitea tells only administrators. A GitHub "member" or "collaborator" may be a reader.
        None => review.official.unwrap_or(review.author_association.as_deref() == Some("OWNER")),
    })
}

fn describe(author: &str, review: &Review, comments: &[Comment]) -> String {
    let own = |comment: &&Comment| comment.user.as_ref().is_some_and(|user| user.login == author);
    let comments = comments.iter().filter(own).map(|comment| {
        let path = comment.path.as_deref().unwrap_or_default();
        match comment.line.or(review.official.and(comment.position)).filter(|line| *line > 0) {
            Some(line) => format!("{path}:{line}: {}", comment.body),
            None => format!("{path}: {}", comment.body),
        }
    });
    let body = review.body.clone().filter(|body| !body.trim().is_empty());
    let parts: Vec<String> = body.into_iter().chain(comments).collect();
    text::clip(&text::plain(&parts.join("\n\n")), MAX_CHARS)
}

//! What each REST endpoint does.

use serde_json::{Value, json};

use super::ci::{Kind, Started};
use super::merging::Wish;
use super::person::MAINTAINER;
use super::server::Response;
use super::state::{Place, State};
use super::{LOGIN, Outcome, PullRecord, Request, Route, graphql, wire};

pub(super) fn answer(state: &mut State, request: &Request) -> Response {
    let config = &state.config;
    let is_public = matches!(request.route, Route::Meta | Route::LogDownload | Route::Unknown);
    let is_off = match request.route {
        Route::Graphql | Route::Rules => !config.graphql_and_rules,
        _ => request.path.contains("/merge-async") && !config.merge_async,
    };
    let reads_checks =
        matches!(request.route, Route::CheckRuns | Route::CheckRun | Route::Annotations);
    if !is_public && request.token.as_ref() != Some(&config.token) {
        Response::error(401, "Bad credentials")
    } else if (request.writes() && !config.writable)
        || (reads_checks && !config.check_runs_readable)
    {
        Response::error(403, "Resource not accessible by personal access token")
    } else {
        let found = if is_off { None } else { dispatch(state, request) };
        found.unwrap_or_else(|| Response::error(404, "Not Found"))
    }
}

fn dispatch(state: &mut State, request: &Request) -> Option<Response> {
    let first = request.values.first().map_or("", String::as_str);
    let ok = |json| Some(Response::json(200, json));
    match request.route {
        Route::Unknown => None,
        Route::Meta => ok(json!({ "verifiable_password_authentication": false })),
        Route::Graphql => ok(graphql::answer(state, &request.body)),
        Route::Repository => ok(wire::repository(&state.config)),
        Route::Branch => ok(wire::branch(&state.config, first, &state.bare.tip(first)?)),
        Route::Rules => Some(page(request, None, wire::rules(&state.config))),
        Route::Permission => {
            ok(json!({ "permission": if first == MAINTAINER { "write" } else { "read" } }))
        }
        Route::ListPulls => Some(list_pulls(state, request)),
        Route::OpenPull => Some(open_pull(state, &request.body)),
        Route::Merge => Some(merge(state, state.index(first.parse().ok()?)?, request)),
        Route::MergeResult => ok(state.merge_results.get(&request.values[1])?.clone()),
        Route::Pull
        | Route::EditPull
        | Route::Labels
        | Route::Comment
        | Route::Reviewers
        | Route::Reviews
        | Route::ReviewComments => about_pull(state, state.index(first.parse().ok()?)?, request),
        _ => about_ci(state, first, request),
    }
}

/// One page of a list, bare or under `field`, with GitHub's default and largest sizes.
fn page(request: &Request, field: Option<&str>, all: Vec<Value>) -> Response {
    let number = |name: &str| request.query.get(name).and_then(|text| text.parse::<usize>().ok());
    let (size, page) = (number("per_page").unwrap_or(30).min(100), number("page").unwrap_or(1));
    let items: Vec<&Value> = all.iter().skip(size * (page - 1)).take(size).collect();
    let body =
        field.map_or(json!(items), |field| json!({ "total_count": all.len(), field: items }));
    let response = Response::json(200, body);
    if all.len() <= size * page {
        return response;
    }
    response.header("link", format!("<{}?page={}>; rel=\"next\"", request.path, page + 1))
}

fn invalid(message: &str) -> Response {
    let mut response = Response::error(422, "Validation Failed");
    response.json["errors"] = json!([{ "code": "custom", "message": message }]);
    response
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn texts(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().map(text).collect()
}

fn list_pulls(state: &State, request: &Request) -> Response {
    let asked = |name: &str| request.query.get(name).map(String::as_str);
    // GitHub ignores a `head` that lacks its owner.
    let branch = asked("head").and_then(|head| head.split_once(':')).map(|(_, branch)| branch);
    let wanted = |index: &usize| {
        let pull = &state.pulls[*index].record;
        branch.is_none_or(|branch| branch == pull.branch)
            && asked("base").is_none_or(|base| base == pull.base)
            && (asked("state") == Some("all") || pull.open != (asked("state") == Some("closed")))
    };
    let found = (0..state.pulls.len()).rev().filter(wanted);
    page(request, None, found.map(|index| state.brief_pull(index)).collect())
}

fn open_pull(state: &mut State, body: &Value) -> Response {
    let (branch, base) = (text(&body["head"]), text(&body["base"]));
    let (Some(head), Some(_)) = (state.bare.tip(&branch), state.bare.tip(&base)) else {
        return invalid("head or base is not a branch");
    };
    let mut pulls = state.pulls.iter().map(|pull| &pull.record);
    if pulls.any(|pull| pull.open && pull.branch == branch && pull.base == base) {
        return invalid(&format!("A pull request already exists for acme:{branch}."));
    }
    if state.fit(&head, &base).empty {
        return invalid(&format!("No commits between {base} and {branch}"));
    }
    let (title, draft, body) = (text(&body["title"]), body["draft"] == true, text(&body["body"]));
    if title.chars().count() > 256 || body.chars().count() > 65_536 {
        return invalid("title or body is too long");
    }
    let index =
        state.open(PullRecord { branch, base, title, body, draft, ..Default::default() }, head);
    Response::json(201, state.full_pull(index))
}

fn about_pull(state: &mut State, index: usize, request: &Request) -> Option<Response> {
    let (pull, body) = (&mut state.pulls[index], &request.body);
    let add = |list: &mut Vec<String>, more: Vec<String>| {
        list.retain(|name| !more.contains(name));
        list.extend(more);
    };
    Some(match request.route {
        Route::EditPull => {
            let record = &mut pull.record;
            for (field, place) in [("title", &mut record.title), ("body", &mut record.body)] {
                *place = body[field].as_str().unwrap_or(place).to_owned();
            }
            record.open &= body["state"] != "closed";
            Response::json(200, state.full_pull(index))
        }
        Route::Labels => {
            add(&mut pull.record.labels, texts(&body["labels"]));
            Response::json(
                200,
                pull.record.labels.iter().map(|name| json!({ "name": name })).collect(),
            )
        }
        Route::Comment => {
            pull.record.comments.push(text(&body["body"]));
            Response::json(201, json!({ "body": body["body"] }))
        }
        Route::Reviewers if texts(&body["reviewers"]).iter().any(|name| name == LOGIN) => {
            Response::error(422, "Review cannot be requested from pull request author.")
        }
        Route::Reviewers => {
            add(&mut pull.record.reviewers, texts(&body["reviewers"]));
            add(&mut pull.record.reviewers, texts(&body["team_reviewers"]));
            Response::json(201, state.brief_pull(index))
        }
        Route::Reviews => {
            let reviews = pull.reviews.iter().map(|review| {
                // Being a member says nothing about access to this repository.
                json!({ "id": review.id, "state": review.state, "body": review.body,
                    "user": { "login": review.author }, "author_association": "MEMBER" })
            });
            page(request, None, reviews.collect())
        }
        Route::ReviewComments => {
            let review =
                pull.reviews.iter().find(|review| review.id.to_string() == request.values[1])?;
            let comments = review.comments.iter().map(|(path, line, body)| {
                json!({ "path": path, "line": line, "body": body, "user": { "login": review.author } })
            });
            page(request, None, comments.collect())
        }
        _ => Response::json(200, state.full_pull(index)),
    })
}

fn merge(state: &mut State, index: usize, request: &Request) -> Response {
    let body = &request.body;
    let title = body["commit_title"].as_str();
    let wish = Wish {
        sha: body["sha"].as_str(),
        method: body["merge_method"].as_str().unwrap_or("merge"),
        message: title.map(|title| format!("{title}\n\n{}", text(&body["commit_message"]))),
        by: LOGIN,
        // The worst case: whether `bypass_rules` holds an administrator back is not relied on.
        admin: state.config.admin,
    };
    if request.path.ends_with("-async") {
        return merge_async(
            state,
            index,
            &wish,
            body["merge_action"].as_str().unwrap_or("default"),
        );
    }
    match state.merge(index, &wish) {
        Ok(sha) => Response::json(200, json!({ "sha": sha, "merged": true, "message": "Merged" })),
        Err((status, message)) => Response::error(status, &message),
    }
}

/// The work is done at once, but the result has to be asked for.
fn merge_async(state: &mut State, index: usize, wish: &Wish, action: &str) -> Response {
    let result =
        |status, message: &str| json!({ "status": status, "details": { "message": message } });
    let pull = &state.pulls[index];
    if pull.record.merged {
        return Response::json(200, result("merged", "Pull request is already merged."));
    } else if !pull.record.open || pull.record.draft {
        return Response::json(400, result("failed", "Pull request is closed or a draft."));
    } else if matches!(pull.queue, Place::Queued { .. }) {
        return Response::json(
            200,
            result("enqueued", "Pull request is already in the merge queue."),
        );
    }
    let ended = if action == "merge_queue" || (action == "default" && state.config.merge_queue) {
        state.enqueue(index, wish.sha).map(|()| "enqueued")
    } else {
        state.merge(index, wish).map(|_| "merged")
    };
    let uuid = format!("00000000-0000-4000-8000-{:012}", state.ci.next_id());
    let ended =
        ended.map_or_else(|(_, why)| result("failed", &why), |status| result(status, "Done."));
    state.merge_results.insert(uuid.clone(), ended);
    let mut pending = result("pending", "Merge request enqueued.");
    pending["details"]["uuid"] = uuid.into();
    Response::json(202, pending)
}

fn about_ci(state: &mut State, first: &str, request: &Request) -> Option<Response> {
    let has_started = |job: &&Started| job.job.outcome != Outcome::AwaitingApproval;
    let run = || state.ci.runs.iter().find(|run| run.id.to_string() == first);
    let job = || state.ci.find(first.parse().ok()?);
    let on_commit = state.ci.visible(first, state.now).into_iter().filter(has_started);
    let list = |field, items: Vec<Value>| page(request, Some(field), items);
    Some(match request.route {
        Route::Workflows => {
            let workflow =
                state.config.has_workflows.then(|| json!({ "id": 1, "state": "active" }));
            list("workflows", workflow.into_iter().collect())
        }
        Route::Runs => {
            let sha = request.query.get("head_sha");
            let runs = state.ci.runs.iter().rev().filter(|run| run.started <= state.now);
            let runs = runs.filter(|run| sha.is_none_or(|sha| *sha == run.push.commit));
            list("workflow_runs", runs.map(|run| state.run(run)).collect())
        }
        Route::Run => Response::json(200, state.run(run()?)),
        Route::Jobs => {
            let (commit, jobs) = (&run()?.push.commit, state.ci.of_run(run()?).into_iter());
            list("jobs", jobs.filter(has_started).map(|job| state.job(commit, job)).collect())
        }
        Route::CheckRuns => {
            let jobs = on_commit.filter(|job| job.job.kind != Kind::Status);
            list("check_runs", jobs.map(|job| state.check_run(first, job)).collect())
        }
        Route::Statuses => {
            let jobs = on_commit.filter(|job| job.job.kind == Kind::Status);
            list("statuses", jobs.map(|job| state.status(job)).collect())
        }
        Route::CheckRun => Response::json(200, state.check_run(job()?.0, job()?.1)),
        Route::Annotations => page(request, None, wire::annotations(job()?.1)),
        Route::JobLog => {
            job().filter(|(_, job)| job.outcome(state.now).is_some() && !job.job.log.is_empty())?;
            let signed = format!("{}/logs/{first}?signature=s3cret", state.addresses[1]);
            Response::json(302, Value::Null).header("location", signed)
        }
        Route::LogDownload => {
            let job = &job()?.1.job;
            let lines =
                job.log.lines().map(|line| format!("2027-01-02T03:04:05.0000000Z {line}\n"));
            Response { status: 200, text: (job.filler, lines.collect()), ..Response::default() }
        }
        Route::Rerun if state.run(run()?)["status"] != "completed" => {
            Response::error(403, "This workflow is already running")
        }
        Route::Rerun => {
            state.ci.rerun(run()?.id, state.now);
            Response::json(201, json!({}))
        }
        _ => return None,
    })
}

use super::*;

fn find(settings: &ForgeSettings, remote: Option<&str>) -> Result<Location> {
    locate_with(settings, remote, |alias| {
        ["work", "My-Work"].contains(&alias).then(|| "ssh.github.com".to_owned())
    })
}

/// The repository as it is shown, and its API, taking an unknown server for Gitea.
fn shown(settings: &ForgeSettings, remote: &str) -> String {
    match find(settings, Some(remote)) {
        Ok(Location::Hosted(hosted)) => {
            assert!(!format!("{hosted:?}").contains("s3cret"));
            format!("{hosted} at {}", hosted.api(hosted.software.unwrap_or(Software::Gitea)))
        }
        Ok(Location::Local) => "local".to_owned(),
        Err(error) => {
            assert!(!format!("{error:?}").contains("s3cret"));
            error.to_string()
        }
    }
}

#[test]
fn every_spelling_of_github() {
    for remote in [
        "https://github.com/o/r",
        "https://GitHub.com/o/r.git/",
        "https://x-access-token:s3cret@github.com:443/o/r.git",
        "https://s3cret@www.github.com/o/r?token=s3cret",
        "git@github.com:o/r.git",
        "org-1@github.com:/o/r",
        "ssh://git@ssh.github.com:443/o/r.git",
        "git+ssh://git@github.com/o/r.git",
        "work:o/r.git",
        "git@My-Work:o/r.git",
    ] {
        let found = shown(&ForgeSettings::default(), remote);
        assert_eq!(found, "GitHub o/r at https://api.github.com/", "{remote}");
    }
}

#[test]
fn other_hosts() {
    for (remote, expected) in [
        ("git@a.ghe.com:o/r", "GitHub o/r on a.ghe.com at https://api.a.ghe.com/"),
        ("git@codeberg.org:o/r", "Gitea o/r on codeberg.org at https://codeberg.org/api/v1"),
        ("http://u:s3cret@h:3000/git/o/r.git", "o/r on h:3000 at http://h:3000/git/api/v1"),
        ("ssh://git@h:2222/o/r.git", "o/r on h at https://h/api/v1"),
        ("http://[::1]:3000/o/r", "o/r on [::1]:3000 at http://[::1]:3000/api/v1"),
        ("https://github.com.test/o/r", "o/r on github.com.test at https://github.com.test/api/v1"),
        ("https://u:s3cret@gitlab.com/g/s/r", "gitlab.com is GitLab, which is not supported"),
        (
            "git@ssh.dev.azure.com:v3/o/p/r",
            "ssh.dev.azure.com is Azure DevOps, which is not supported",
        ),
        (
            "https://s3cret@h/r",
            "the URL of the remote origin does not name a repository as owner/name",
        ),
    ] {
        assert_eq!(shown(&ForgeSettings::default(), remote), expected);
    }
}

#[test]
fn a_remote_that_names_no_forge_needs_the_settings() {
    let settings = ForgeSettings {
        api_url: Some("http://127.0.0.1:8/api/v3".into()),
        repository: Some("o/r".into()),
        ..ForgeSettings::default()
    };
    for remote in [
        "/srv/o/r.git",
        "../r",
        "file:///o/r",
        "https://u:s3cret@:x/",
        "https://s3cret/x@h/o/r",
        "ssh://-oX/o/r",
    ] {
        let found = shown(&ForgeSettings::default(), remote);
        assert_eq!(found, "the URL of the remote origin does not name a forge", "{remote}");
        let found = shown(&settings, remote);
        assert_eq!(found, "GitHub o/r on 127.0.0.1:8 at http://127.0.0.1:8/api/v3");
    }
    let settings = ForgeSettings { api_url: Some("https://u:s3cret@h".into()), ..settings };
    assert_eq!(shown(&settings, "/r"), "`forge.api_url` holds credentials or a query");
}

#[test]
fn no_remote_means_local_unless_a_forge_was_chosen() {
    let kind = |kind| ForgeSettings { kind, ..ForgeSettings::default() };
    assert_eq!(find(&kind(ForgeKind::Auto), None), Ok(Location::Local));
    assert_eq!(shown(&kind(ForgeKind::Local), "git@gitlab.com:o/r"), "local");
    let refusal = find(&kind(ForgeKind::Gitea), None).unwrap_err();
    assert_eq!(refusal.to_string(), "there is no remote named origin to push to");
    let enterprise = shown(&kind(ForgeKind::Github), "git@h:o/r");
    assert_eq!(enterprise, "GitHub o/r on h at https://h/api/v3");
}

//! How settings are merged and checked, and that the manual lists them all.

use std::time::Duration;

use bmad_dev_loop::settings::{
    self, AgentKind, Flags, Layer, Loaded, Role, Settings, TEAM_FILE, USER_FILE,
};

use super::Tree;

fn load(team: &str, user: &str, flags: &Flags) -> Result<Loaded, String> {
    let tree = Tree::new(&[(TEAM_FILE, team), (USER_FILE, user)]);
    settings::load(tree.root(), flags).map_err(|error| error.to_string())
}

#[test]
fn no_files_mean_the_defaults() {
    let loaded = settings::load(Tree::new(&[]).root(), &Flags::default()).unwrap();
    assert_eq!(loaded.settings, Settings::default());
}

#[test]
fn later_layers_replace_values_and_extend_lists() {
    let team = "\u{feff}[workflow]\r\njobs = 2\r\nci_timeout_minutes = 0.5\r\nbranch_prefix = 'a/'\r\n\
                persistent_facts = ['team']\r\n[agent]\r\ncommand = ['one']\r\n";
    let user =
        "workflow = { branch_prefix = '', persistent_facts = ['user'] }\nagent.command = ['two']";
    let flags = Flags { jobs: Some(3), dry_run: true, ..Flags::default() };
    let Loaded { settings: Settings { workflow, agent, .. }, effective } =
        load(team, user, &flags).unwrap();

    assert_eq!((workflow.jobs, workflow.dry_run, workflow.branch_prefix.as_str()), (3, true, ""));
    assert_eq!(workflow.ci_timeout, Duration::from_secs(30));
    assert_eq!(workflow.persistent_facts[1..], ["team", "user"]);
    assert_eq!(agent.base.command, ["two"]);
    let layer =
        |key| effective.iter().find(|one| one.key == format!("workflow.{key}")).unwrap().layer;
    let layers = ["max_tokens", "ci_timeout_minutes", "branch_prefix", "jobs"].map(layer);
    assert_eq!(layers, [Layer::Default, Layer::Team, Layer::User, Layer::Flag]);
}

#[test]
fn a_role_inherits_only_from_the_same_kind_of_agent() {
    let team = "workflow.ci_fix_agent_model_override = 'small'\n\
                [agent]\nkind = 'claude'\nmodel = 'big'\nargs = ['-x']\ntimeout_minutes = 5\n\
                [agent.review]\nkind = 'codex'\n[agent.ci-fix]\nmodel = 'middling'\nidle_timeout_minutes = 1";
    let settings = load(team, "", &Flags::default()).unwrap().settings;
    let [dev, review, fix] =
        [Role::Dev, Role::Review, Role::CiFix].map(|role| settings.agent_for(role));
    assert_eq!([&dev.model, &review.model, &fix.model], ["big", "", "small"]);
    assert_eq!(
        (review.kind, review.args.len(), review.timeout),
        (AgentKind::Codex, 0, dev.timeout)
    );
    assert_eq!((fix.args, fix.idle_timeout), (dev.args, Duration::from_secs(60)));

    let flags = Flags { agent: Some(AgentKind::Gemini), ..Flags::default() };
    let dev = load(team, "", &flags).unwrap().settings.agent_for(Role::Dev);
    assert_eq!((dev.kind, dev.model.as_str(), dev.args.len()), (AgentKind::Gemini, "", 0));
}

#[test]
fn faults_name_the_file_the_line_and_the_way_out() {
    for (text, expected) in [
        ("[workflow]\ndryrun = true", "did you mean `workflow.dry_run`"),
        ("#\ndry_run = true", "did you mean `workflow.dry_run`"),
        ("[agent]\njobs = 2", "did you mean `workflow.jobs`"),
        ("[agent.review]\nmodle = 'x'", "did you mean `agent.review.model`"),
        ("#\n[agent.ci_fix]", "did you mean `agent.ci-fix`"),
        ("#\n[Workflow]", "did you mean `workflow`"),
        ("#\nagent = 'claude'", "write [agent]"),
        ("[workflow]\ndry_run = yes", "not valid TOML"),
        ("[workflow]\ndry_run = 'true'", "true or false"),
        ("[workflow]\nmerge_strategy = 'ff'", "one of squash, merge, rebase"),
        ("[workflow]\nci_timeout_minutes = 0", "more than zero"),
        ("[workflow]\nci_poll_interval_seconds = nan", "more than zero"),
        ("[workflow]\nci_settle_seconds = -1", "zero or more"),
        ("[agent.dev]\ntimeout_minutes = 1e300", "at most a year"),
        ("[workflow]\nci_timeout_minutes = '30m'", "expected a number"),
        ("[workflow]\njobs = 0", "from 1 to 64"),
        ("[workflow]\nci_max_retries = 1.5", "whole number"),
        ("[workflow]\nmax_cost_usd = 0", "leave it out"),
        ("[workflow]\nbranch_prefix = '--force'", "branch name"),
        ("[workflow]\nbranch_prefix = 'a..b/'", "branch name"),
        ("[workflow]\nsecret_allow_list = ['[']", "glob"),
        ("[agent]\ncommand = 'claude'", "a list"),
        ("[forge]\nremote = '-x'", "git remote"),
        ("[forge]\napi_url = 'https://me:secret@host'", "no login"),
        ("[forge]\nrepository = 'a/../b'", "owner/name"),
        ("[dependencies]\n4-2 = [4.1]", "in quotes"),
    ] {
        let error = load("", text, &Flags::default()).unwrap_err();
        let located = error.starts_with(&format!("{USER_FILE}, line 2: "));
        assert!(located && error.contains(expected), "{text:?} gave: {error}");
    }
    let error = load("", "", &Flags { jobs: Some(0), ..Flags::default() }).unwrap_err();
    assert_eq!(error, "--jobs: it must be from 1 to 64");
}

#[test]
fn the_manual_lists_every_setting_with_its_default() {
    let manual = include_str!("../../../docs/configuration.md");
    let mut documented = Vec::new();
    for section in manual.split("\n## ") {
        let Some((table, rows)) = section.strip_prefix("`[").and_then(|rest| rest.split_once("]`"))
        else {
            continue;
        };
        for row in rows.lines().filter(|line| line.starts_with("| `")) {
            let cells: Vec<_> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
            documented.push(format!("{table}.{} = {}", cells[1], cells[2]));
        }
    }
    let actual = settings::keys().into_iter().map(|key| {
        format!("{} = {}", key.name, key.default.map_or("unset".into(), |value| value.to_string()))
    });
    let mut actual: Vec<_> = actual.collect();
    actual.sort();
    documented.sort();
    assert_eq!(documented, actual);
}

#[test]
fn the_examples_in_the_manual_load() {
    let manual = include_str!("../../../docs/configuration.md");
    let examples: Vec<_> = manual.split("```toml\n").skip(1).collect();
    assert!(!examples.is_empty());
    for example in examples {
        load(example.split("```").next().unwrap(), "", &Flags::default()).unwrap();
    }
}

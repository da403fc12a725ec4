//! Checks on the agents.

use futures_util::future::join_all;

use super::{AGENT, Checklist, Problem};
use crate::engine::World;
use crate::engine::crew::{Crew, Missing};
use crate::project::{DevMethod, Need};
use crate::settings::Role;

impl Checklist<'_> {
    pub(super) async fn agents(&self, crew: &Result<Crew, Missing>) {
        let crew = match crew {
            Ok(crew) => crew,
            Err(missing) => {
                self.check(missing.subject, Err(missing.problem.clone()));
                return;
            }
        };
        let check = async |role| {
            let checked = crew.agent(role).check().await.map_err(Problem::from);
            checked.map(|()| format!("{} is ready", crew.describe(role)))
        };
        for outcome in join_all(crew.distinct().map(check)).await {
            self.check(AGENT, outcome);
        }
        self.check("dev method", self.dev_method(crew));
        let workflow = &self.world.settings.workflow;
        if workflow.max_cost_usd.is_some() || workflow.max_tokens.is_some() {
            self.check("budget", self.budget(crew));
        }
    }

    fn dev_method(&self, crew: &Crew) -> Result<String, Problem> {
        if let DevMethod::BuildAuto(skill) = &crew.dev_method {
            let World { project, env, .. } = self.world;
            for need in project.build_auto_needs(skill) {
                let (what, remedy) = match need {
                    Need::Program(program) if env.which(program).is_some() => continue,
                    Need::Program(program) => (program, format!("install {program}")),
                    Need::Missing { what, remedy } => (what, remedy.to_owned()),
                };
                return Err(Problem::new(format!("bmad-build-auto needs {what}"), remedy));
            }
        }
        Ok(crew.dev_method.to_string())
    }

    /// A cap that nothing reports on would never be reached.
    fn budget(&self, crew: &Crew) -> Result<String, Problem> {
        let workflow = &self.world.settings.workflow;
        for agent in Role::ALL.map(|role| crew.agent(role)) {
            let (unreported, setting) = match agent.meters() {
                meters if workflow.max_cost_usd.is_some() && !meters.cost => {
                    ("cost", "max_cost_usd")
                }
                meters if workflow.max_tokens.is_some() && !meters.tokens => {
                    ("tokens", "max_tokens")
                }
                _ => continue,
            };
            let cause = format!(
                "`{setting}` is set, but the {} agent does not report {unreported}",
                agent.kind()
            );
            return Err(Problem::new(
                cause,
                format!("remove `{setting}`, or choose an agent that does"),
            ));
        }
        Ok("every agent reports what the caps need".to_owned())
    }
}

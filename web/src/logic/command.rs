//! A recorded run as lines to paste into a shell.

use tracevet_artifacts::bundle::Record;

/// Every word is quoted, names included, because an artifact is not to be trusted with a shell.
pub fn reproduction(record: &Record) -> String {
    // A pasted control character acts on the terminal even between quotes.
    let quoted = |word: &str| {
        let word: String = word.chars().filter(|&character| character == '\n' || !character.is_control()).collect();
        shlex::try_quote(&word).unwrap_or_default().into_owned()
    };
    let assignments =
        record.environment.iter().map(|set| format!("  {}={} \\\n", quoted(&set.name), quoted(&set.value)));
    let assignments: String = assignments.collect();
    let phases = record.phases.iter().map(|phase| {
        let command = phase.command.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
        let ending = if phase.background { " &" } else { "" };
        format!("cd {} && env \\\n{assignments}  {command}{ending}", quoted(&phase.working_directory))
    });
    phases.collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    use tracevet_artifacts::bundle::{Phase, Variable};

    use super::*;

    #[test]
    fn a_shell_runs_it_with_the_recorded_environment_and_words() {
        let variable = Variable { name: "A".into(), value: "$(x) 'y'".into(), layer: "test".into(), overridden: None };
        let command = ["sh", "-c", "echo \"$A|$0|$PWD\"", "; `z`"].map(String::from).to_vec();
        let phase = Phase { command, working_directory: "/".into(), ..Phase::default() };
        let script =
            reproduction(&Record { phases: vec![phase], environment: vec![variable.into()], ..Record::default() });
        let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "$(x) 'y'|; `z`|/\n");
    }
}

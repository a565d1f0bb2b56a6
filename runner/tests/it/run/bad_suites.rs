//! A bad suite gets its line and a suggestion, and nothing runs.

use super::project::Project;

#[test]
fn each_mistake_is_shown_on_its_line_before_anything_runs() {
    let mistakes = [
        ("tmeout = 5", "did you mean `timeout`?"),
        ("timeout = 'soon'", "write one such as \"120s\""),
        ("modes = ['baseline', 'smapling']", "did you mean `sampling`?"),
        ("mode_args.sys-run = ['-x']", "did you mean `sys_run`?"),
        ("profiler = 'rocprofsys'", "did you mean `rocprof-sys`?"),
        ("requires = { gpus = 1 }", "did you mean `gpu`?"),
        ("params.anotated = true", "did you mean `annotated`?"),
        ("needs = 'god'", "did you mean `good`?"),
        ("needs = 'bad'", "comes to need itself"),
        ("args = ['{needs.good}']", "no test in `needs` is called `good`"),
        ("args = ['{fact.rocmm}']", "did you mean `rocm`?"),
        ("launcher = 'mip'", "mpi"),
        ("procs = 4", "`procs` needs a `launcher`"),
        ("launcher = 'mpi'", "a launcher needs `procs`"),
        ("owing_ranks = [1]", "there is no rank 1"),
        ("owes = '[a'", "is not a glob"),
        ("write.'../x' = ''", "below the output folder"),
        ("when = { gpu = 1 }", "to skip a test, use `requires`"),
        ("modes = []", "nothing would run"),
        ("matrix.n = []", "needs a value"),
        ("override = [{ modes = 'samplng', tags = 'x' }]", "did you mean `sampling`?"),
        ("override = [{ modes = 'causal', requires.gpus = 1 }]", "did you mean `gpu`?"),
        ("override = [{ when.gpu = 99, check = [{ fils.glob = 'x' }] }]", "did you mean `files`?"),
        ("override = [{ when.dokcer = true }]", "did you mean `docker`?"),
        ("expect_failure = { match = 'x' }", "with `exit` or `signal`"),
        ("expect_failure = { exit = 0, match = 'x' }", "is no failure"),
        ("expect_failure = { signal = 'SIGSEVG', match = 'x' }", "did you mean `SIGSEGV`?"),
        ("check = [{ slice = { name = 'x' } }]", "did you mean `slices`?"),
        ("check = [{ output.match = '(' }]", "unclosed group"),
        ("check = [{ name = 'empty' }]", "asserts nothing"),
        ("check = [{ modes = ['sys-run'], output.match = 'x' }]", "did you mean `sys_run`?"),
        ("check = [{ modes = ['sys_run'], output.match = 'x' }]", "never apply, since the test runs only in sampling"),
        ("override = [{ modes = 'causal', check = [{ output.match = 'x' }] }]", "would never apply"),
        ("case = [{ check = [{ modes = ['causal'], output.match = 'x' }] }]", "would never apply"),
        ("check = [{ rocpd_rules = ['typo.json'] }]", "typo.json: No such file"),
    ];
    for (line, advice) in mistakes {
        let project = Project::new(&format!(
            "[[test]]\nname = 'good'\ntarget = 'touch'\nargs = ['ran']\n[[test]]\nname = 'bad'\ntarget = 'true'\n{line}\n"
        ));
        let text = project.run(&[]).exited(2).text;
        assert!(text.contains("tracevet.toml:8:") && text.contains(line) && text.contains(advice), "{line}: {text}");
        assert!(!project.has("ran") && !project.has("tracevet-out"));
    }
}

#[test]
fn mistakes_of_a_whole_suite_are_named() {
    let test = "[[test]]\nname = 't'\ntarget = 'true'\n";
    let mistakes = [
        (String::new(), "has no [[test]]"),
        ("[[test]]\nname = 't'".to_owned(), "needs a `target` or a `command`"),
        (test.repeat(2), "tracevet.toml:5:8: two tests would be called `t-sampling`"),
        (format!("include = 'tracevet.toml'\n{test}"), "comes to include itself"),
        (format!("include = 'gone.toml'\n{test}"), "gone.toml: No such file"),
        (format!("profiler = 'p.toml'\n{test}"), "p.toml:2:1: unknown key `comand`; did you mean `command`?"),
        (format!("{test}check = [{{ rocpd_rules = 'p.toml' }}]"), "/p.toml: "),
        (format!("{test}check = [{{ overhead.wall = 2 }}]"), "needs `baseline` among the modes"),
    ];
    for (suite, advice) in mistakes {
        let project = Project::new(&suite);
        project.write("p.toml", "[mode.m]\ncomand = []");
        let text = project.run(&[]).exited(2).text;
        assert!(text.contains(advice), "{suite}: {text}");
    }
}

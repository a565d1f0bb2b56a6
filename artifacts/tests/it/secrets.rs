//! Masking hides credentials and changes nothing else.

use std::fs;

use tracevet_artifacts::bundle::{BundledTest, Phase, Record, Variable};
use tracevet_artifacts::output::OutputFolder;
use tracevet_artifacts::secrets::{Secrets, is_withheld};

use crate::support::{content, plan, shell};

const TOKEN: &str = "q7Zr41xKp0Lw93Vb";

/// Runs `script` in a test's output folder and seals the test.
fn seal(variables: &[(&str, &str)], record: Record, script: &str, inspect: impl FnOnce(&BundledTest)) {
    let scratch = tempfile::tempdir().unwrap();
    let test = OutputFolder::open(scratch.path()).unwrap().start_test("test").unwrap();
    shell(&test.output(), script);
    let secrets = Secrets::from_variables(variables.iter().copied());
    inspect(&test.seal(&plan(&["test"]).tests[0], record, &secrets, &[]).unwrap());
}

fn masked(variables: &[(&str, &str)], text: &str) -> String {
    let mut result = String::new();
    seal(variables, Record::default(), &format!("cat > log <<'END'\n{text}\nEND"), |test| {
        result = String::from_utf8(content(&test.files.files()[0])).unwrap();
    });
    result.trim_end().to_owned()
}

#[test]
fn credentials_are_withheld_but_a_launchers_keys_and_look_alikes_are_not() {
    let credentials =
        "GITHUB_TOKEN AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID PGPASSWORD MYSQL_PWD SLURM_JWT npm_config__authToken";
    let others = "PWD OLDPWD PATH SSH_AUTH_SOCK XAUTHORITY LESSKEY TOKENIZERS_PARALLELISM MAX_TOKENS GIT_AUTHOR_NAME \
        VAULT_TOKEN_FILE PMI_SHARED_SECRET OMPI_MCA_orte_precondition_transports";
    assert_eq!(credentials.split(' ').find(|name| !is_withheld(name)), None);
    assert_eq!(others.split(' ').find(|name| is_withheld(name)), None);
}

#[test]
fn credentials_that_we_were_not_told_of_are_found() {
    for template in [
        r#"["OMPI_MCA_orte_precondition_transports=@", "A=b"] and later @"#,
        r#"{"PMI_SHARED_SECRET": "@"}"#,
        r#"{"key": "HF_TOKEN",   "value": "@"}"#,
        r#"{"env": "{\"CI_JOB_TOKEN\":\"@\"}"}"#,
        r#"{"log": "start\nDB_PASSWORD=@\nend"}"#,
        "1,SERVICE_KEY=@,2",
        "tool --api-key @ --verbose",
        "Authorization: Bearer @",
        "GIT_CONFIG_VALUE_0=AUTHORIZATION: basic @",
        "X-Api-Key: @",
        r#"{"apiKey": "@"}"#,
        "https://example.org/blob?sv=1&sig=@&sp=r",
        "https://example.org/object?X-Amz-Signature=@",
        "fetching https://ci:@@example.org/repo.git",
    ] {
        let fill = |value: &str| template.replace("@@", "@\0").replace('@', value).replace('\0', "@");
        assert_eq!(masked(&[], &fill(TOKEN)), fill(&"x".repeat(TOKEN.len())));
    }
    assert_eq!(masked(&[], &format!("using ghp_{TOKEN}{TOKEN}abcd.")), format!("using {}.", "x".repeat(40)));
}

#[test]
fn a_password_with_punctuation_is_masked_whole_and_its_document_stays_valid() {
    for (text, expected) in [
        ("A=1\nDB_PASSWORD=a;b,c&d)e'f\nB=2", "A=1\nDB_PASSWORD=xxxxxxxxxxx\nB=2"),
        (r#"["DB_PASSWORD=a;b\"c,d\\","B=2"]"#, r#"["DB_PASSWORD=xxxxxxxxxx","B=2"]"#),
        (r#"{"DB_PASSWORD":"a,b<c&d","B":2}"#, r#"{"DB_PASSWORD":"xxxxxxx","B":2}"#),
        ("db://me:p@ssw0rd@example.org/a@b", "db://me:xxxxxxxx@example.org/a@b"),
        ("db://me:pa,ss@example.org,you@example.org", "db://me:xxxxx@example.org,you@example.org"),
        ("https://0123456789abcdef0123@example.org", "https://xxxxxxxxxxxxxxxxxxxx@example.org"),
        ("\x1b[0mDB_SECRET=hunter", "\x1b[0mDB_SECRET=xxxxxx"),
        ("<out>\nDB_PASSWORD=a&amp;b</out>", "<out>\nDB_PASSWORD=xxxxxxx</out>"),
    ] {
        assert_eq!(masked(&[], text), expected);
    }
}

#[test]
fn ordinary_output_is_left_alone() {
    let text = r#"PASS: test_transpose_1024x1024 token=42 next_token=hello_world MAX_TOKENS=4096 SORT_KEY=duration
{"EOS_TOKEN": 50256, "key": "kernel_launch_0123456789"} --token-file /run/token usage: --password PASSWORD
token_embedding_kernel<float16> PMIX_SERVER_URI=1.0;tcp4://127.0.0.1:34409 USE_TOKEN=true
https://example.org:8080,me@example.org ssh://continuous-integration@example.org
password: required true transpose /opt/rocm/lib 12345678901234"#;
    let variables = [
        ("A_TOKEN", "true"),
        ("B_PASSWORD", "transpose"),
        ("C_SECRET", "/opt/rocm/lib"),
        ("D_TOKEN", "12345678901234"),
    ];
    assert_eq!(masked(&variables, text), text);
}

#[test]
fn a_short_value_is_masked_only_beside_its_name() {
    let text = r#"main DB_PASSWORD=main {"DB_PASSWORD": "main"}"#;
    assert_eq!(masked(&[("DB_PASSWORD", "main")], text), r#"main DB_PASSWORD=xxxx {"DB_PASSWORD": "xxxx"}"#);
}

#[test]
fn a_doubtful_name_renames_no_kernel() {
    let text = "TEST_PASS=copy_kernel_2d copy_kernel_2d sort_kernel_3d";
    assert_eq!(
        masked(&[("SORT_KEY", "sort_kernel_3d")], text),
        "TEST_PASS=xxxxxxxxxxxxxx copy_kernel_2d sort_kernel_3d"
    );
}

#[test]
fn a_password_after_a_users_name_is_masked() {
    let command = ["curl", "-u", &format!("me:{TOKEN}"), "--user", "1000:1000"].map(str::to_owned).to_vec();
    let record = Record { phases: vec![Phase { command, ..Phase::default() }], ..Record::default() };
    seal(&[], record, "true", |test| {
        let command = &test.record.as_ref().unwrap().phases[0].command;
        assert_eq!(command[2..], ["me:xxxxxxxxxxxxxxxx", "--user", "1000:1000"]);
    });
}

#[test]
fn a_value_is_masked_in_its_json_spelling_too() {
    assert_eq!(masked(&[("A_SECRET", r#"ab"cd\ef12345"#)], r#"["ab\"cd\\ef12345"]"#), r#"["xxxxxxxxxxxxxxx"]"#);
}

#[test]
fn a_credential_is_found_across_the_edge_of_a_window() {
    for before in (256 * 1024 - 30..256 * 1024).step_by(7).chain([248 * 1024 - 5, 240 * 1024 - 12]) {
        let script = format!("(printf '%{before}s'; echo JOB_TOKEN={TOKEN}; printf '%300000s') > log");
        seal(&[], Record::default(), &script, |test| {
            let log = content(&test.files.files()[0]);
            assert_eq!((log.trim_ascii(), log.len()), (&b"JOB_TOKEN=xxxxxxxxxxxxxxxx"[..], before + 300_027));
        });
    }
}

#[test]
fn gzip_is_masked_inside_and_what_cannot_be_masked_is_left_out() {
    let script =
        format!("echo {TOKEN} {TOKEN} > a; gzip -k a; zip -q a.zip a; head -c -4 a.gz > cut.gz; ln a ../../mine");
    seal(&[("API_TOKEN", TOKEN)], Record::default(), &script, |test| {
        let file = |path| test.files.get(path).unwrap();
        assert_eq!(content(file("output/a.gz")), b"xxxxxxxxxxxxxxxx xxxxxxxxxxxxxxxx\n");
        assert!(std::io::read_to_string(file("output/cut.gz").open().unwrap()).is_err());
        let masked = &test.record.as_ref().unwrap().masked;
        let left_out: Vec<_> = masked.iter().filter(|file| file.left_out.is_some()).map(|file| &file.path).collect();
        assert_eq!((masked.len(), left_out), (4, vec![&"output/a.zip".to_owned()]));
        assert!(test.files.get("output/a.zip").is_none());
        let linked = file("output/a").local_path().unwrap().unwrap().with_file_name("../../mine");
        assert!(fs::read_to_string(linked).unwrap().contains(TOKEN));
    });
}

#[test]
fn the_record_keeps_no_credential_of_a_command_or_a_variable() {
    let command = ["tool", "--password", "main", "main", &format!("--token={TOKEN}")].map(str::to_owned).to_vec();
    let variable =
        Variable { name: "DB_PASSWORD".into(), value: "abcd".into(), layer: "test".into(), overridden: None };
    let record = Record {
        phases: vec![Phase { command, ..Phase::default() }],
        environment: vec![variable.into()],
        ..Record::default()
    };
    seal(&[], record, &format!("echo got {TOKEN} > {TOKEN}.log"), |test| {
        let record = test.record.as_ref().unwrap();
        assert_eq!(record.phases[0].command, ["tool", "--password", "xxxx", "main", "--token=xxxxxxxxxxxxxxxx"]);
        assert_eq!(record.environment[0].value, "xxxx");
        assert_eq!(content(test.files.get("output/xxxxxxxxxxxxxxxx.log").unwrap()), b"got xxxxxxxxxxxxxxxx\n");
    });
}

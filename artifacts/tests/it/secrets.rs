//! Masking hides credentials and changes nothing else.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tracevet_artifacts::bundle::{BundledTest, Phase, Record, Variable};
use tracevet_artifacts::output::OutputFolder;
use tracevet_artifacts::secrets::{Maskings, Secrets, is_withheld};

use crate::support::{content, plan, shell};

const TOKEN: &str = "q7Zr41xKp0Lw93Vb";

/// Runs `script` in a test's output folder and seals the test.
fn seal(variables: &[(&str, &str)], record: Record, script: &str, inspect: impl FnOnce(&BundledTest)) {
    let scratch = tempfile::tempdir().unwrap();
    let test = OutputFolder::open(scratch.path()).unwrap().start_test("test").unwrap();
    shell(&test.output(), script);
    let secrets = Secrets::from_variables(variables.iter().copied());
    let found = test.search(&record, &secrets, Maskings::default()).unwrap();
    inspect(&test.seal(&plan(&["test"]).tests[0], record, &found).unwrap());
}

fn masked(variables: &[(&str, &str)], text: &str) -> String {
    let mut secrets = Secrets::from_variables(variables.iter().copied());
    secrets.discover(text.as_bytes());
    secrets
        .masker()
        .unwrap()
        .masked(text.as_bytes())
        .map_or(text.to_owned(), |masked| String::from_utf8(masked).unwrap())
}

#[test]
fn credentials_are_withheld_but_a_launchers_keys_and_look_alikes_are_not() {
    let credentials = "GITHUB_TOKEN AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID PGPASSWORD MYSQL_PWD SLURM_JWT \
        npm_config__authToken AWS_SECRETKEY GH_PAT_READONLY DB_PW DB_PASS SYSTEM_ACCESSTOKEN HF_TOKEN_2 SERVICE_KEY \
        DOCKER_AUTH_CONFIG NEXUS_CREDS_PSW WANDB_API_KEY SLACK_WEBHOOK_URL";
    let others = "OLDPWD PATH SSH_AUTH_SOCK XAUTHORITY LESSKEY TOKENIZERS_PARALLELISM MAX_TOKENS GIT_AUTHOR_NAME \
        VAULT_TOKEN_FILE PMI_SHARED_SECRET OMPI_MCA_orte_precondition_transports";
    assert_eq!(credentials.split(' ').find(|name| !is_withheld(name, TOKEN)), None);
    assert_eq!(others.split(' ').find(|name| is_withheld(name, TOKEN)), None);
    assert!(is_withheld("DB_PASSWORD", "4711") && is_withheld("DB_PW", "swordfish"));
}

#[test]
fn binary_data_that_spells_a_short_name_holds_no_credential() {
    let noise = "\x01\x12é\x05".repeat(8);
    let (chance, real) = (format!("{noise}bPW=k7é%qéé2Zé{noise}"), format!("{noise}Pwd=Kp7qZr82;{noise}"));
    assert_eq!(masked(&[], &chance), chance);
    assert!(!masked(&[], &real).contains("Kp7q"));
    assert!(!masked(&[], &format!("{noise}Server=db;Pwd=Kä7qZr82;{noise}")).contains("Zr82"));
    assert_ne!(masked(&[], "bPW=k7é%qéé2Zé"), "bPW=k7é%qéé2Zé");
}

#[test]
fn the_variables_of_a_language_model_are_passed_on_and_stay_in_logs() {
    for variable in [
        "MAX_TOKEN=128",
        "VLLM_USE_PER_TOKEN_QUANT=1",
        "FIRST_TOKEN_KERNEL=flash_attention_forward",
        "EOS_TOKEN=<|endoftext|>",
        "IMAGE_TOKEN=<|image_pad|>",
        "START_TOKEN=50256",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN=true",
        "TOKEN_ROUTER=top_k",
        "TIME_TO_FIRST_TOKEN=0.0123456789012",
        "MODEL_KEY=meta-llama/Llama-3.1-8B",
        "SORT_KEY=cuda_time_total",
        "FORWARD_PASS=conv2d_sm90_128x128x64",
        "XLA_HLO_PASS=fusion",
        "GOOGLE_APPLICATION_CREDENTIALS=/etc/gcloud/key.json",
        "PWD=/home/Ann Lee/My Model (2)",
    ] {
        let (name, value) = variable.split_once('=').unwrap();
        assert!(!is_withheld(name, value), "{variable}");
        let log = format!("{variable}\n{{\"{name}\": \"{value}\"}} ran {value}");
        assert_eq!(masked(&[(name, value)], &log), log);
    }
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
        "+ curl -sS -u ci:@ https://example.org",
        "['curl', '--user', 'ci:@', 'https://example.org']",
        "mysql -h db -u root -p@ tests",
        "docker login -u ci -p @ example.org",
        "sshpass -p @ ssh host",
        "Server=db;Uid=me;Pwd=@;Database=tests",
        "AccountName=ci;AccountKey=@;EndpointSuffix=example.org",
        "<server><password>@</password></server>",
        "<password><![CDATA[@]]></password>",
        r#"<property name="DB_PASSWORD" value="@"/>"#,
        "machine example.org login ci password @\nmachine other",
        "machine example.org\n  login ci\n  password @\n",
        "AWS_SECRETKEY=@\nGH_PAT_READONLY=@\nDB_PW=@",
        "aws_secret_access_key = @",
        "env:\n  API_TOKEN: @\n  password: @\n",
        "declare -x HF_TOKEN=\"@\"",
        "environ({'HF_TOKEN': '@', 'A': 'b'})",
        "A=b\0HF_TOKEN=@\0C=d",
        "A=b;DB_PASSWORD=@;HOME=/root",
        r#"{"auths":{"example.org":{"auth":"@"}}}"#,
        "//registry.example.org/:_authToken=@",
        "using API_TOKEN=@, which was refused",
        "HF_TOKEN=@ python train.py",
        "https://example.org/?access_token=@&page=2",
        "wandb login --relogin @",
        "::add-mask::@",
        "\x1b[36mhf_token\x1b[0m=\x1b[35m@\x1b[0m",
        "  wandb_api_key ............ @\n  world_size ............... 8",
        "| HF_TOKEN | @ |",
        "HF_TOKEN,@,3",
        "('HF_TOKEN', '@')",
        "aws configure set aws_secret_access_key @",
        "HF_TOKEN := @",
        "db_pw:\t@",
        "- name: HF_TOKEN\n  value: @\n",
        r#"<password encrypted="false">@</password>"#,
        "+ curl -b 'session=@' https://example.org",
        "-----BEGIN PRIVATE KEY-----\n@\n-----END PRIVATE KEY-----",
    ] {
        let fill = |value: &str| template.replace("@@", "@\x01").replace('@', value).replace('\x01', "@");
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
        ("db://me:pa/ss+w0rd@example.org/a", "db://me:xxxxxxxxxx@example.org/a"),
        ("db://me:12/q7Zr41xKp0@example.org", "db://me:xxxxxxxxxxxxx@example.org"),
        ("db://me@example.org:pa$$w0rd@example.org", "db://me@example.org:xxxxxxxx@example.org"),
        ("DB_PASSWORD=ab;ABC=cd\nB=2", "DB_PASSWORD=xxxxxxxxx\nB=2"),
        (r#"["DB_PASSWORD=ab ABC=cd","B=2"]"#, r#"["DB_PASSWORD=xxxxxxxxx","B=2"]"#),
        ("Pwd=hunter2!;Uid=me\nsent hunter2!", "Pwd=xxxxxxxxxxxxxxx\nsent xxxxxxxx"),
        ("DB_PASSWORD=a;b ./train --fast", "DB_PASSWORD=xxx ./train --fast"),
        ("Uid=me;Pwd={q7Zr41xKp0};Port=1", "Uid=me;Pwd=xxxxxxxxxxxx;Port=1"),
        ("> Cookie: id=a1b2; theme=dark\nok", "> Cookie: xxxxxxxxxxxxxxxxxxx\nok"),
        ("+ curl -u 'ci:a b&c' host", "+ curl -u 'ci:xxxxx' host"),
        ("[rank0] DB_PASSWORD=a b\"c\nok", "[rank0] DB_PASSWORD=xxxxx\nok"),
        ("login with DB_PASSWORD=a&b;c<d to host", "login with DB_PASSWORD=xxxxxxx to host"),
        (r#"DOCKER_AUTH_CONFIG={"auths":{"a":1}}"#, "DOCKER_AUTH_CONFIG=xxxxxxxxxxxxxxxxx"),
        (r#"["API_TOKEN=","_=b"]"#, r#"["API_TOKEN=","_=b"]"#),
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
https://example.org:443/image@sha256:1 docker://ubuntu:22.04@sha256:1 docker run -u 1000:1000 task-3f2a9c1d550e8400e29b41d4a7164466
    password = read_password(path)
    self._cookie = cookie; self.password = password; dll_cookie = handle
embed_token,_ZN2at6native8gatherILi4EEEv,3 HF_TOKEN environment-variable
{"token": "Ġinternational", "eos_token": "<|im_end|>"} draft_token=understanding cache_key=f3a9c1d550e8400e29b
API_TOKEN=*** is set; PASSWORD=${PASSWORD}; secret::load_all<int>() pre_grad_pass=fuse_attention
["tiktoken==0.9.0", "SecretStorage==3.3.1"] {"google-auth": "2.40.3"} --cookie <data|filename>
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
    let text = "CHECK_PASS=copy_kernel_2d\n copy_kernel_2d sort_kernel_3d";
    assert_eq!(
        masked(&[("SORT_KEY", "sort_kernel_3d")], text),
        "CHECK_PASS=xxxxxxxxxxxxxx\n copy_kernel_2d sort_kernel_3d"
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
    let variable = Variable { name: "DB_PASSWORD".into(), value: "abcd".into(), layer: "test".into() };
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

#[test]
fn utf16_text_is_masked_in_either_byte_order_and_stays_text() {
    let text = format!("DB_PASSWORD=pässw0rd&1\\nsent {TOKEN}");
    let script = format!("for order in LE BE; do printf '{text}' | iconv -f UTF-8 -t UTF-16$order > $order; done");
    seal(&[("API_TOKEN", TOKEN)], Record::default(), &script, |test| {
        let units = || "DB_PASSWORD=xxxxxxxxxx\nsent xxxxxxxxxxxxxxxx".encode_utf16();
        let stored = |name| content(test.files.get(name).unwrap());
        assert_eq!(stored("output/LE"), units().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        assert_eq!(stored("output/BE"), units().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    });
}

#[test]
fn a_tar_is_masked_member_by_member() {
    let script = format!(
        "mkdir in; echo JOB_TOKEN={TOKEN} | gzip > in/env.gz; echo kept > in/other; ln -s other in/link
         tar -cf inner.tar in; tar -czf outer.tgz inner.tar; rm -r in inner.tar; touch plain"
    );
    seal(&[], Record::default(), &script, |test| {
        let tar = test.files.get("output/plain").unwrap().local_path().unwrap().unwrap();
        let check = r#"tar -xOf outer.tgz | tar -x; test "$(zcat in/env.gz; cat in/link)" = $'JOB_TOKEN=xxxxxxxxxxxxxxxx\nkept'"#;
        shell(tar.parent().unwrap(), check);
    });
}

#[test]
fn a_known_credential_is_masked_in_base64_and_in_a_url() {
    let text = "Y2k6S3A3cSZacjgybVh2NDFMdw== ?pw=Kp7q%26Zr82mXv41Lw";
    assert_eq!(
        masked(&[("DB_PASSWORD", "Kp7q&Zr82mXv41Lw")], text),
        "Y2k6xxxxxxxxxxxxxxxxxxxxdw== ?pw=xxxxxxxxxxxxxxxxxx"
    );
}

/// Whether four characters of `secret` in a row are still in `text`.
fn shows_part(text: &str, secret: &str) -> bool {
    secret.as_bytes().windows(4).any(|part| text.as_bytes().windows(4).any(|window| window == part))
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_known_credential_of_any_characters_is_masked_wherever_it_stands(secret in "[ -~é€]{12,40}") {
        let json = serde_json::json!({ "A": [format!("a DB_PASSWORD={secret} b"), format!("c{secret}d")] });
        let nested = serde_json::json!([json.to_string()]);
        let mask = |text: String| masked(&[("DB_PASSWORD", &secret)], &text);
        let log = mask(format!("a DB_PASSWORD={secret} b\nc{secret}d"));
        prop_assert!(!shows_part(&log, &secret), "{log}");
        for document in [json, nested] {
            let masked: serde_json::Value = serde_json::from_str(&mask(document.to_string())).unwrap();
            prop_assert!(!shows_part(&masked.to_string(), &secret), "{masked}");
        }
    }

    #[test]
    fn an_unknown_password_of_any_characters_is_masked_to_its_end(secret in "[!-~][ -~]{10,38}[!-~]") {
        let entry = format!("DB_PASSWORD={secret}");
        for text in [format!("A=1\n{entry}\nB=2"), format!("A=1\0{entry}\0B=2"), format!("DB_PASSWORD=\"{secret}\"")] {
            let masked = masked(&[], &text);
            prop_assert!(!shows_part(&masked, &secret), "{masked}");
        }
        for document in [serde_json::json!([entry, "B=2"]), serde_json::json!({ "DB_PASSWORD": secret, "Z": 2 })] {
            let masked: serde_json::Value = serde_json::from_str(&masked(&[], &document.to_string())).unwrap();
            prop_assert!(!shows_part(&masked.to_string(), &secret), "{masked}");
        }
    }
}

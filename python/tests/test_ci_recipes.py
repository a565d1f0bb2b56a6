"""The shell steps of each CI recipe, run as its service would run them."""

import re
import shutil
import tarfile
from platform import machine
from xml.etree import ElementTree

import pytest
import yaml
from conftest import ROOT

RECIPES = ROOT / "examples/ci"
SUITE = """
[defaults]
modes = ["sampling"]

[[test]]
name = "good"
target = "true"
tags = ["quick"]

[[test]]
name = "needs-gpus"
target = "true"
requires = { gpu = 1000 }

[[test]]
name = "bad"
target = "false"
"""
OUTCOMES = {"good-sampling": "pass", "needs-gpus-sampling": "skip", "bad-sampling": "fail"}


@pytest.fixture(autouse=True)
def suite(project):
    project.write("tracevet.toml", SUITE)


def action_step(name):
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    return next(step["run"] for step in steps if step["name"].startswith(name))


def test_the_action_shards_merges_annotates_and_publishes_the_summary(project):
    def step(code, **inputs):
        env = {"SUITE": "tracevet.toml", "SHARD": "", "MERGE": "", "OUT": "tracevet-out", **inputs}
        return project.shell(action_step("Run"), code, GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY="summary", **env)

    step(1, SHARD="1/2", OUT="shards/1")
    step(0, SHARD="2/2", OUT="shards/2")
    assert re.search(r"^::error title=bad-sampling::", step(1, MERGE="shards"), re.MULTILINE)
    assert project.outcomes() == OUTCOMES
    assert "3 tests: 1 passed, 1 failed, 1 skipped" in (project.path / "summary").read_text()


def test_the_action_bundles_a_run_that_left_no_zip(project):
    project.shell(action_step("Bundle"), OUT="tracevet-out")
    project.run("tracevet", "run", "--unpacked", code=1)
    project.shell(action_step("Bundle"), code=1, OUT="tracevet-out")
    assert project.outcomes() == OUTCOMES
    assert (project.path / "tracevet-out/bundle.zip").exists()
    project.shell(action_step("Bundle"), OUT="tracevet-out")


def test_the_action_installs_a_release_where_tracevet_is_absent(project):
    name = f"tracevet-{machine()}-linux"
    release = project.path / "owner/tracevet/releases/download/v1"
    release.mkdir(parents=True)
    with tarfile.open(release / f"{name}.tar.gz", "w:gz") as archive:
        archive.add(project.write("binary", "it"), f"{name}/bin/tracevet")
    env = {"GITHUB_SERVER_URL": project.path.as_uri(), "GITHUB_PATH": "path", "RUNNER_TEMP": str(project.tools)}
    project.shell(action_step("Install"), PATH="/usr/bin:/bin", REPOSITORY="owner/tracevet", RELEASE="v1", **env)
    assert project.shell('cat "$(cat path)/tracevet"') == "it"


def test_gitlab(project):
    jobs = yaml.safe_load((RECIPES / "gitlab-ci.yml").read_text())
    for index, code in ((1, 1), (2, jobs["test"]["allow_failure"]["exit_codes"])):
        project.shell("\n".join(jobs["test"]["script"]), code, CI_NODE_INDEX=str(index), CI_NODE_TOTAL="2")
    project.shell("\n".join(jobs["report"]["script"]), code=1)
    artifacts = jobs["report"]["artifacts"]
    assert project.outcomes(artifacts["paths"][0]) == OUTCOMES
    assert ElementTree.parse(project.path / artifacts["reports"]["junit"]).getroot().get("failures") == "1"


def test_jenkins(project):
    shard, merge = re.findall(r"\bsh '(.*)'", (RECIPES / "Jenkinsfile").read_text())
    project.shell(shard, SHARD="2")
    assert "shard" in project.shell(merge, code=1), "a shard that is missing must fail the merge"
    project.shell(shard, SHARD="1")
    project.shell(merge, code=1)
    assert project.outcomes() == OUTCOMES


def test_slurm_array(project):
    project.program("sbatch", "cat >job; for id in 1 2; do SLURM_ARRAY_TASK_ID=$id sh job; done; exit 1")
    project.run(RECIPES / "slurm-array", code=1)
    assert project.outcomes() == OUTCOMES


def test_ctest_runs_each_test_by_itself_and_skips_on_77(project):
    shutil.copy(RECIPES / "CMakeLists.txt", project.path)
    project.run("cmake", "-B", "build")
    assert "Total Tests: 1" in project.run("ctest", "--test-dir", "build", "--show-only", "--label-regex", "quick")
    output = project.run("ctest", "--test-dir", "build", "--parallel", "2", code=8)
    results = dict(re.findall(r"Test +#\d+: (\S+) \.+[ *]+(\w+)", output))
    assert results == {"good-sampling": "Passed", "needs-gpus-sampling": "Skipped", "bad-sampling": "Failed"}
    project.run("tracevet", "merge", "build/tracevet-runs", "--out", "tracevet-out", code=1)
    assert project.outcomes() == OUTCOMES

import pytest

from graphsvc.cli.demo import _tell


@pytest.mark.parametrize(
    ("setting", "store", "hinted"),
    [("", ".graphsvc", False), ("", "other", True), ("mine", "mine", False), ("mine", ".graphsvc", True)],
)
def test_the_demo_names_its_store_unless_commands_already_use_it(
    shop_run, tmp_path, monkeypatch, capsys, setting, store, hinted
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAPHSVC_STORE", setting)
    _tell(shop_run.injections, [], str(tmp_path / store))
    assert ("export GRAPHSVC_STORE" in capsys.readouterr().out) == hinted

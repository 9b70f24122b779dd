import os

import pandas as pd

from tests.cpi.planted import planted


def test_expand_and_tag_run_where_torch_cannot_be_imported(dsie, tmp_path):
    (tmp_path / "site").mkdir()
    for module in ("torch", "tensorboard"):
        (tmp_path / f"site/{module}.py").write_text(f"raise ModuleNotFoundError(name={module!r})")
    paths = filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")])
    env = {"PYTHONPATH": os.pathsep.join(paths)}
    docs, names = planted()
    (tmp_path / "news.txt").write_text("\n\n".join(docs))
    (tmp_path / "seeds.csv").write_text("\n".join(["entity", *names["city"][:8]]))
    rows = (f"flew O\nto O\n{name} B-LOC\nlast O\n\n" for name in names["city"][:8])
    (tmp_path / "train").write_text("".join(rows))

    assert "torch" in dsie("train", "out=a", env=env).stderr
    done = dsie("expand", "docs=news.txt", "seeds=seeds.csv", "out=a", "cache=cache", env=env)
    assert done.returncode == 0, done.stderr
    keys = "train=train", "lists=a/entities.csv", "docs=news.txt", "workers=2", "out=b"
    done = dsie("tag", *keys, env=env)
    assert done.returncode == 0, done.stderr
    assert names["city"][-1] in set(pd.read_csv(tmp_path / "b/mentions.csv")["entity"])

    done = dsie("tag", "docs=news.txt", "lists=seeds.csv", "iterations=10", "out=c", env=env)
    assert done.returncode == 0, done.stderr
    assert names["city"][0] in set(pd.read_csv(tmp_path / "c/mentions.csv")["entity"])

"""Users' files of feature vectors and images."""

import numpy as np
import pandas as pd
import pytest
from game_cases import clusters, write_data
from helpers import trainer_of

from commgscan.errors import UsageError
from commgscan.games.reference import data
from commgscan.games.reference.data import read_data
from rllib_models import resolve, save_run
from rllib_models.config.data_files import as_packages
from tuning import api

CLEAN = "width,height,kind\n1.5,-2,big cat\n0.25,3,dog\n4,5e-1,dog\n"
FRAME = pd.DataFrame({"width": [1.5, 0.25, 4], "height": [-2, 3, 0.5], "kind": ["big cat", "dog", "dog"]})


def read(tmp_path, contents, *labels, name="things.csv"):
    (path := tmp_path / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    found = read_data(path, labels)
    return found.features.tolist(), found.concepts.tolist(), list(found.words.values())


@pytest.mark.parametrize(
    "contents",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\n" + CLEAN.replace("\n", ",,\n") + ",,,,\n\n",
        CLEAN.replace(",", " , ").replace("big cat", "big  cat\xa0"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("-2", "−2").replace("4,5e-1,dog", '"4", "5e-1", "Dog"'),
        CLEAN.partition("\n")[2],
        "# " + CLEAN,
        CLEAN + "0.25,3,dog\n",
        FRAME.to_csv(),
        FRAME.set_axis([0, 1, "kind"], axis=1).to_csv(),
        FRAME.set_axis(range(3), axis=1).to_csv(index=False),
        FRAME.to_csv(quoting=2),
    ],
)
def test_a_csv_as_people_save_it_reads_as_a_clean_one(tmp_path, contents):
    assert read(tmp_path, contents) == ([[1.5, -2], [0.25, 3], [4, 0.5]], [[0], [1], [1]], [["big cat", "dog"]])


def test_a_csv_and_an_npz_of_the_same_things_train_the_same_agents(lab):
    images, kinds = clusters()
    np.savez("things.npz", X=images.reshape(-1, 9), label=kinds)
    pd.DataFrame(images.reshape(-1, 9)).assign(label=kinds.astype(float)).to_csv("things.csv")
    trained = (trainer_of(game="reference", data=f"things.{kind}", episodes=512).train() for kind in ("npz", "csv"))
    assert len({each.agents.weights_sha256() for each in trained}) == 1


def test_a_column_of_numbers_is_an_attribute_when_it_is_named(tmp_path):
    assert read(tmp_path, "x,Digit\n1,10\n2,9\n", "digit") == ([[1], [2]], [[1], [0]], [["9", "10"]])
    assert read(tmp_path, "1 10\n2 9\n") == ([[1, 10], [2, 9]], [[], []], [])


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (CLEAN.replace("0.25", ""), "Line 3 has '' under 'width'"),
        (CLEAN.replace("0.25", "O.25"), "Line 3 has 'O.25' under 'width'"),
        (CLEAN.replace("0.25", "NaN"), "Line 3 has 'NaN'"),
        (CLEAN.replace("0.25", "1e60"), "Row 1, counted from 0, has NaN or infinity"),
        (CLEAN.replace("3,dog", "3"), "Row 1, counted from 0, has no 'kind'"),
        (CLEAN.replace("3,dog", "3,dog,7"), "Line 3 has a cell under no heading"),
        (CLEAN.replace("height", "width"), "Two columns have the heading 'width'"),
        (CLEAN.replace("big cat", "dog"), "'kind' has 1 different values"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("", "fewer than two lines"),
        ("kind\ncat\ndog\n", "no column of numbers"),
    ],
)
def test_a_faulty_csv_is_refused_with_its_line(tmp_path, contents, cause):
    with pytest.raises(UsageError, match=f"things.csv.*{cause}"):
        read(tmp_path, contents)


class Runs:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return self.marker.touch, ()


def test_nothing_is_unpickled_and_sizes_have_limits(tmp_path, monkeypatch):
    path, marker = tmp_path / "things.npz", tmp_path / "ran"
    for arrays, cause in [
        ({"features": np.array([[Runs(marker)]])}, "Pickled objects are never loaded"),
        ({"a": np.eye(3), "b": np.eye(3)}, r"called features.*\['a', 'b'\]"),
        ({"features": np.eye(3), "kind": np.arange(2)}, "'kind' needs one value for each row"),
        ({"features": np.eye(2, 5000)}, "4,096 in a row"),
        ({"features": np.zeros((1000, 1000))}, "unpacks to 8,000,"),
    ]:
        np.savez_compressed(path, **arrays)
        monkeypatch.setattr(data, "MAX_BYTES", 10**6)
        with pytest.raises(UsageError, match=cause):
            read_data(path)
    assert not marker.exists()
    for name, cause in (("things.npz", "numpy.savez"), ("things.pkl", "ends in .npz"), ("things.csv", "the limit is")):
        with pytest.raises(UsageError, match=cause):
            read(tmp_path, b"x" * (10**6 + name.endswith("csv")), name=name)
    with pytest.raises(UsageError, match="Cannot read the data"):
        resolve({"game": "reference", "data": tmp_path / "none.csv"})


def test_a_run_says_that_its_data_has_changed_and_finds_it_where_it_has_moved(lab, tmp_path, monkeypatch):
    write_data(lab)
    path = save_run(trainer_of(game="reference", data="plain.npz", episodes=256).train(), lab / "run")
    before, kept = api.evaluate(path, episodes=64), (lab / "plain.npz").read_bytes()
    np.savez("plain.npz", features=clusters(100)[0].reshape(-1, 9))
    for use in (api.evaluate, api.report, lambda path: api.train(path, resume=True, episodes=512)):
        with pytest.raises(UsageError, match=r"plain\.npz has changed"):
            use(path)
    (lab / "plain.npz").unlink()
    with pytest.raises(UsageError, match="cannot be read"):
        api.evaluate(path)
    (tmp_path / "plain.npz").write_bytes(kept)
    monkeypatch.chdir(tmp_path)
    assert api.evaluate(path, episodes=64) == before


def test_any_games_file_is_found_in_the_package_that_a_cluster_gets(lab, monkeypatch):
    (lab / "prize.txt").write_text("2.5")
    settings = resolve({"game": "lab_games:FromFile", "prize": "prize.txt"})
    with as_packages(settings.data_sha256) as (package,):
        (lab / "prize.txt").unlink()
        monkeypatch.syspath_prepend(package.rpartition("/")[0])
        assert settings.model_copy().game_instance.prize == 2.5

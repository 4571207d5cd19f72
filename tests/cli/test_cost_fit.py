import csv
import sys

from conftest import BUILD, ROOT, call, gridmark, write

COSTS = ROOT / "benchmarks/costs"


def test_the_stored_times_give_the_compilers_constants():
    printed = call(BUILD / "bin/fit_costs", COSTS / "times.csv").stdout
    assert printed == (ROOT / "codegen/plan/fitted_costs.h").read_text()


def test_a_bad_row_is_named():
    rows = (COSTS / "times.csv").read_text().splitlines()[:3]
    write("times.csv", "\n".join([*rows, rows[1] + "x"]))
    assert "times.csv:4: '" in call(BUILD / "bin/fit_costs", "times.csv", code=2).stderr


def test_trials_become_rows_unless_an_operand_was_copied():
    write("shapes.csv", "m,n,k,dtype\n40,64,96,f32\n40,64,97,f32\n")
    gridmark("tune", "shapes.csv", "--device", "cpu", "--candidates", "2", "-o", "trials.jsonl")
    table = call(sys.executable, COSTS / "tabulate.py", "trials.jsonl").stdout
    rows = list(csv.DictReader(table.splitlines()))
    assert [(row["m"], row["n"], row["k"]) for row in rows] == [("40", "64", "96")] * 2
    assert rows[0]["tile_m"] != "0" and float(rows[0]["us"]) > 0

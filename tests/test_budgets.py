from assetkiln.model import Figure, Metric


def test_an_overrun_is_exit_code_3_even_with_nothing_to_do(studio):
    studio.write({"a.note": "x" * 99, "b.note": "x"}).build()
    done = studio.configure("budget.letters = 50").run()
    assert done.returncode == 3
    assert (
        done.stderr
        == "over budget: a.note: letters is 100, over the limit of 50 (budget.letters)\n"
    )
    assert done.stdout.startswith("2 unchanged")


def test_a_later_rule_can_raise_a_limit(studio):
    studio.write({"a.note": "x" * 99, "b.note": "x" * 99})
    studio.configure("budget.letters = 50\n[[rule]]\nmatch = 'a.*'\nbudget.letters = 100")
    assert [over.subject for over in studio.build().over_budget] == ["b.note"]


def test_a_total_counts_all_that_its_pattern_matches(studio):
    studio.write(dict.fromkeys(("p/a.note", "p/b.note", "c.note"), "x" * 599))
    studio.configure("[[rule]]\nmatch = 'p/**'\nbudget.total.bytes = '1 KiB'")
    [over] = studio.build().over_budget
    assert (over.subject, over.value, over.limit) == ("p/**", 1200, 1024)


def test_a_failure_outranks_an_overrun(studio):
    result = (
        studio.write({"a.note": "x", "b.note": "fail no"}).configure("budget.bytes = 1").build()
    )
    assert (len(result.over_budget), result.exit_code) == (1, 1)


def test_the_verdict_follows_both_the_assets_and_the_limits(studio):
    studio.write({"a.note": "x" * 99}).configure("budget.letters = 50")
    assert [studio.build().exit_code for _ in range(2)] == [3, 3]
    assert studio.write({"a.note": "x"}).build().exit_code == 0
    assert studio.configure("budget.letters = 1").build().exit_code == 3


def test_a_figure_that_no_step_declares_can_have_a_budget(studio):
    studio.write({"a.note": "tell a\ntell b", "all.digest": ""})
    result = studio.configure("budget = { words = 1, pages = 1 }").build()
    assert [(over.metric, over.value) for over in result.over_budget] == [("words", 2)]
    assert ["'pages'" in warning for warning in result.warnings] == [True]


def test_a_mean_weighs_each_asset_by_its_size():
    assets = [
        {"acmr": Figure(before=3, after=2), "triangles": Figure(after=1)},
        {"acmr": Figure(after=1), "triangles": Figure(after=3)},
        {"triangles": Figure(after=100)},
    ]
    metric = Metric("ACMR", total="mean", per="triangles")
    total = metric.combine([asset.get("acmr") for asset in assets], assets)
    assert total == Figure(before=1.5, after=1.25)

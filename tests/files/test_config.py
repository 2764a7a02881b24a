"""Settings in YAML."""

import pytest

DIGITS = "data/digits.txt"


def test_paths_in_a_file_are_relative_to_it_and_its_spacing_does_not_matter(usvm):
    usvm.put(
        "data/a.yml",
        "\ufeffdata:\tdigits.txt\r\n\r\nclass_weight: {3:2, 8: .5} # note\r\n"
        "probability: no\r\ngamma:\r\ndelta: 0.2",
    )
    found = usvm.json("train --config data/a.yml")["settings"]
    assert (found["class_weight"], found["epsilon"]) == ({"3.0": 2, "8.0": 0.5}, 0.2)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("seed: 1 / kernal: rbf", 'line 2: "kernal" is not a setting; the nearest is "kernel"'),
        ("C: 1", 'the nearest is "cost"'),
        ("cost: .nan", "cost must be"),
        ("cost: [1, 2]", "cost must be"),
        ("epsilon: 1 / delta: 2", "given twice"),
        (r'data: "C:\U99999999"', "single quotes"),
        ("cost:1", "space after the colon"),
        ("cost: [1", "not valid YAML"),
        ("a: &a [1, 1] / universum: [*a, *a]", "not a setting"),
        ("universum: &a [*a]", "nested"),
        ("cost: " + "[" * 50_000, "deeper than 10"),
        ("#" * 2**21, "over 1 MB"),
        ("cost: 1".encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_settings_file_is_refused(usvm, text, phrase):
    usvm.put("a.yaml", text)
    usvm.refuses(f"train {DIGITS} --config a.yaml", "a.yaml", phrase)

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from label_studio_dav.answers.kind import field_value
from label_studio_dav.errors import InputError
from label_studio_dav.studio.config import parse_config
from label_studio_dav.studio.results import CONSENSUS, write_result

XML = """
<View>
  <Header value="From $meta.source"/><Image name="photo" value="$url"/><Text name="note" value="$note"/>
  <Text name="page" value="$link" valueType="url"/>
  <Choices name="animal" toName="photo"><View><Choice value="Cat" alias="c"/></View><Choice value="None"/></Choices>
  <View visibleWhen="choice-selected" whenTagName="animal" whenChoiceValue="c">
    <Choices name="coat" toName="photo"><Choice value="tabby"/><Choice value="plain"/></Choices>
  </View>
  <VectorLabels name="nose" toName="photo"><Label value="tip"/></VectorLabels>
</View>
"""


def test_questions_fields_and_what_cannot_be_merged():
    config = parse_config(XML)
    assert {q.name: q.control.labels for q in config.questions} == {"animal": ("c", "None"), "coat": ("tabby", "plain")}
    assert config.fields == {"meta.source": "text", "url": "image", "note": "text"}
    assert [control.name for control in config.unsupported] == ["nose"]


def test_a_prediction_never_answers_a_question_that_it_hides():
    def answered(animal):
        result = write_result(parse_config(XML), {"animal": animal, "coat": "tabby"}, {}, CONSENSUS)
        return [item["from_name"] for item in result]

    assert answered("c") == ["animal", "coat"]
    assert answered("None") == ["animal"]


def test_nested_fields():
    data = {"a": {"b": [4, 5]}, "c.d": 1}
    assert [field_value(data, key) for key in ("a.b[1]", "c.d", "a.b[2]", "a.x.y")] == [5, 1, None, None]


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        ("<View>", "not valid XML"),
        ('<!DOCTYPE v [<!ENTITY a "aaaa">]><View>&a;</View>', "not valid XML"),
        ("<View>" * 5000 + "</View>" * 5000, "more than 100 deep"),
        ("<View/>" + " " * 5_000_000, "longer than"),
    ],
    ids=["broken", "entities", "deep", "long"],
)
def test_refusals_name_the_cause(xml, cause):
    with pytest.raises(InputError, match=cause):
        parse_config(xml)


TAGS = st.sampled_from(["View", "Choices", "Choice", "Text", "Rating", "Number", "Taxonomy", "Labels", "Ranker"])
NAMES = st.sampled_from(["name", "toName", "value", "alias", "visibleWhen", "maxRating", "perRegion", "choice"])
VALUES = st.sampled_from(["", "a", "$a", "$", "true", "multiple", "choice-selected", "a,b"])


def element(children):
    def write(tag, attributes, inside):
        return f"<{tag} {' '.join(f'{k}={v!r}' for k, v in attributes.items())}>{''.join(inside)}</{tag}>"

    return st.builds(write, TAGS, st.dictionaries(NAMES, VALUES), st.lists(children, max_size=3))


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.recursive(st.text(max_size=3), element, max_leaves=8))
def test_any_text_is_a_config_or_a_clear_error(xml):
    try:
        config = parse_config(xml)
    except InputError as error:
        assert "labelling config" in str(error)
    else:
        assert all(question.kind.handles(question.control) for question in config.questions)

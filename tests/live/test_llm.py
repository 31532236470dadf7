"""A new project with an LLM, in Chromium, against a real Label Studio and a loopback endpoint."""

from label_studio_dav.studio.results import PREFILL
from tests.live.harness import Service, choices_config
from tests.live.test_console import Lead
from tests.models.endpoint import KEY, TOKENS, llm_endpoint


def test_the_first_task_is_prefilled_and_a_hung_endpoint_delays_no_vote(site, page, tmp_path):
    config = choices_config(shown='<Text name="item" value="$text"/>')
    project = site.project(config, expert_instruction="<p>Name the pet.</p>")
    texts = ["a dog", "a bird", "a cat fault:refusal", "a cat fault:401"]
    ids = project.add([{"text": text, "truth": "hidden"} for text in texts])
    with llm_endpoint() as llm, Service(site, tmp_path, **llm.environment) as service:
        service.connect(project, blind_share=0)
        lead = Lead(page, service)
        page.goto(f"{service.url}/console/projects/{project.id}/models")
        lead.sees("4 tasks to send")
        assert "Name the pet." in page.input_value("textarea") and not llm.requests
        lead.click("Turn on", "button")
        lead.sees("it refused to answer")
        assert service.settle(project)["ledger"]["llm_tokens"] == 3 * TOKENS
        assert KEY not in page.content() and not lead.complaints

        site.log_in(page)
        page.goto(f"{site.url}/projects/{project.id}/data?labeling=1")
        page.wait_for_selector("input[name=dog]:checked", state="attached")
        assert [prediction["task"] for prediction in project.predictions(PREFILL)] == ids[:1]

        (hung,) = project.add([{"text": "fault:hang"}])
        service.until(project, lambda: '{"text": "fault:hang"}' in llm.texts)
        project.vote(hung, site.users(1)[0], "cat")
        service.until(project, lambda: project.labels().get(hung) == "cat")
        assert "hidden" not in str(llm.requests) and KEY not in service.log.read_text()

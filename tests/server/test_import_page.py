from playwright.sync_api import expect

from tests.support.browser import button, expect_accessible
from tests.support.exports import KAYAK, chatgpt, zipped


def test_a_user_imports_an_export_after_a_damaged_one(serve, visit):
    server = serve()
    page, export = (
        visit(server.url, token=server.token()),
        zipped({"conversations.json": [chatgpt("c", *KAYAK)]}),
    )
    page.locator("#account").click()
    button(page, "Import…").click()
    dialog = page.get_by_role("dialog")
    for data, shown in (
        (export[:-30], "Download it again"),
        (export, "2 messages in 1 thread, and 1 memory."),
    ):
        dialog.get_by_label("File").set_input_files(
            {"name": "a.zip", "mimeType": "application/zip", "buffer": data}
        )
        button(dialog, "Import").click()
        expect(dialog).to_contain_text(shown)
        expect_accessible(page)
    expect(dialog).to_contain_text("system, tool and hidden messages (5)")
    button(dialog, "Done").click()
    page.get_by_text("I own a kayak.").first.click()
    expect(page.get_by_text("A fine boat.").first).to_be_visible()

from flavorctl.model import Server
from flavorctl.report.page import Page
from flavorctl.report.server_table import write_server_table
from tests.builders.nodes import flavor

FIRST, SECOND = "1" * 36, "2" * 36


def table(width):
    page = Page(width)
    servers = Server(FIRST, "a-long-name", "p", flavor(), "a", "a"), Server(SECOND, SECOND, "p", flavor(), "a", "a")
    write_server_table(page, [[server, "compute-17"] for server in servers], ("server", "to"))
    return [line.split() for line in page.text().splitlines()[1:]]


def test_an_id_follows_the_name_where_it_fits_and_in_a_pipe():
    assert table(80) == table(None) == [["a-long-name", f"({FIRST})", "compute-17"], [SECOND, "compute-17"]]


def test_on_a_narrow_page_an_id_gets_its_own_line():
    assert table(60) == [["a-long-name", "compute-17"], [FIRST], [SECOND, "compute-17"]]

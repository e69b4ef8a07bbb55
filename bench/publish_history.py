"""`asv publish`, with links to the commits of whichever repository this is a clone of."""

from pathlib import Path

from asv.commands.publish import Publish
from asv.config import Config
from asv.console import log

from qmlbench.ci.origins import web_links

if __name__ == "__main__":
    log.enable()
    configuration = Config.load("asv.conf.json")
    vars(configuration).update(web_links(Path.cwd()))
    Publish.run(configuration, pull=False)

"""IsolatedHostsFilter keeps the images of `isolated_images` on the hosts of `isolated_hosts`."""

from collections.abc import Iterator

from flavorctl.nova.scheduler import inputs
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Reject, Verdict


def _check(index: NodeIndex, image: inputs.Items) -> Iterator[Verdict]:
    isolated = index.on_hosts(index.config.isolated_hosts)
    if dict(image).get("id") in index.config.isolated_images:
        yield Reject(index.all & ~isolated, Rejection("image", "not among isolated_hosts, to which the image is bound"))
    elif index.config.restrict_isolated_hosts_to_isolated_images:
        yield Reject(isolated, Rejection("image", "among isolated_hosts, which take only isolated_images"))


FILTER = Filter("IsolatedHostsFilter", _check, inputs=(inputs.image,))

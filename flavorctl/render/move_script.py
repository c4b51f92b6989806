"""A plan of moves as a bash script, which checks each move itself.

The `openstack` command exits with 0 when Nova has taken a request, and even with --wait when the server is ACTIVE again
on its old host. Its --wait has no time limit either.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from flavorctl.catalog.expected_cloud import normalized_url
from flavorctl.model import Cloud
from flavorctl.phrases import count
from flavorctl.render.shell_script import READ_AUTH_URL, READ_REGION, command_line, quote
from flavorctl.simulate.moves import Move
from flavorctl.simulate.moves.answer import MovesAnswer
from flavorctl.simulate.moves.commands import COMPUTE_API_VERSION, cautions, restarts, start_command, status_after

_HEAD = f"""\
#!/usr/bin/env bash
# Makes the moves that `flavorctl moves` planned, one at a time, and stops at the first that fails.
# It needs admin credentials and python-openstackclient 6.6 or later. When run again, it skips the moves that are made.
set -euo pipefail
export OS_COMPUTE_API_VERSION={COMPUTE_API_VERSION}
: "${{MOVE_TIMEOUT:=3600}}"  # the seconds to wait for one move
: "${{POLL_INTERVAL:=5}}"  # the seconds between two looks at a server
: "${{SCHEDULER_DELAY:=180}}"  # the seconds in which Nova's periodic tasks tell the scheduler of a move"""

_FUNCTIONS = r"""say() {
  printf '%s\n' "$@"
}

stop() {
  printf '%s\n' "stopped: $1" "${@:2}" >&2
  exit 1
}

[[ "$MOVE_TIMEOUT $SCHEDULER_DELAY $POLL_INTERVAL" =~ ^((0|[1-9][0-9]{0,8})\ ){2}[0-9]+([.][0-9]+)?$ ]] ||
  stop "MOVE_TIMEOUT, SCHEDULER_DELAY and POLL_INTERVAL must be numbers of seconds"

read_server() {
  local shown
  shown=$(openstack server show -f value -c OS-EXT-SRV-ATTR:host -c OS-EXT-STS:task_state -c flavor -c status \
    "$server") || stop "cannot read server $server" "If it was deleted, make a new plan."
  { read -r seen_host; read -r seen_task; read -r seen_flavor; read -r seen_status; } <<<"$shown" ||
    stop "cannot see the host of server $server, which only an admin can"
}

has_flavor() {
  [[ $seen_flavor == *"'original_name': $1,"* ]]
}

is_idle() {
  read_server
  [[ $seen_task == None ]]
}

has_no_migration() {
  local newest
  newest=$(openstack server migration list --server="$server" --limit=1 -f value -c Status) ||
    stop "cannot list the migrations of server $server"
  [[ ! $newest =~ ^(accepted|queued|preparing|running|pre-migrating)$ ]]
}

# A task on a host that is down never ends, and an evacuation does not wait for it.
is_ready() {
  is_idle || { [[ $how == evacuate && $seen_host == "$from" && $seen_status == "$status" ]] && has_no_migration; }
}

# A server's task ends before a live migration frees the old host's room, and before an evacuation sets the new host.
has_ended() {
  has_no_migration && is_idle
}

is_confirmed() {
  is_idle && [[ $seen_status != VERIFY_RESIZE ]]
}

# wait_until CHECK SECONDS
wait_until() {
  local deadline=$((SECONDS + $2))
  until "$1"; do
    ((SECONDS < deadline)) ||
      stop "gave up on server $server after $2 seconds" "Nova may still finish. Then run this script again."
    sleep "$POLL_INTERVAL"
  done
}

# A resize takes no destination, so any host but the old one will do.
has_arrived() {
  has_flavor "${new_flavor:-$flavor}" && [[ $seen_host == "$to" || ($how == resize && $seen_host != "$from") ]]
}

unexpected() {
  stop "$1: server $server is $seen_status on $seen_host" "$2"
}

# move COMMAND...: the caller sets server, how, from, to, status and flavor. If the move changes them, it also sets
# new_status and new_flavor. later_hosts lists the hosts to which later moves take the same server.
# must_wait says that the scheduler may refuse the move until it has learnt of an earlier one.
move() {
  local events="See why with: openstack server event list --long $server" wanted_status=${new_status:-$status}
  wait_until is_ready "$MOVE_TIMEOUT"
  if [[ -n ${must_wait:-} && $seen_host == "$from" ]]; then
    say "  waiting $SCHEDULER_DELAY seconds for the scheduler to learn of the earlier moves"
    sleep "$SCHEDULER_DELAY"
    wait_until is_ready "$MOVE_TIMEOUT"
  fi
  if [[ $seen_host != "$from" && " ${later_hosts:-} " == *" $seen_host "* ]]; then
    say "  made already"
    return
  elif has_arrived; then
    say "  made already"
    wanted_status=  # Its owner may have stopped or started it since.
  elif [[ $seen_host == "$from" && $seen_status == "$status" ]] && has_flavor "$flavor"; then
    "$@" >/dev/null || stop "Nova did not take the request to move server $server"
    if [[ $how == live || $how == evacuate ]]; then
      wait_until has_ended "$MOVE_TIMEOUT"
    else
      wait_until is_idle "$MOVE_TIMEOUT"
    fi
    has_arrived || unexpected "the move failed" "$events"
  else
    unexpected "the plan is out of date" "It expects $status on $from, with the flavor $flavor. Make a new plan."
  fi
  if [[ $seen_status == VERIFY_RESIZE && ($how == cold || $how == resize) ]]; then
    # With resize_confirm_window, Nova may confirm the move first, and then refuses this request.
    if openstack server resize confirm "$server"; then
      wait_until is_confirmed "$MOVE_TIMEOUT"
    else
      wait_until is_confirmed $((MOVE_TIMEOUT < 60 ? MOVE_TIMEOUT : 60))
    fi
    has_arrived || unexpected "the move was reverted" "$events"
  fi
  [[ $seen_status != ERROR && $seen_status == "${wanted_status:-$seen_status}" ]] ||
    unexpected "the move ended in a wrong status" "$events"
  say "  $seen_status on $seen_host"
}

check_empty() {
  local left
  left=$(openstack server list --all-projects --no-name-lookup --host="$1" -f value -c ID)
  [[ -z $left ]] || stop "$1 still has servers. Disable it, and make a new plan for these:" "$left"
  say "$1 is empty"
}

unset new_status new_flavor later_hosts must_wait"""

_WAIT_FOR_APPLY = """\
[[ ${CATALOG_APPLIED:-} == yes ]] ||
  stop "the other moves need the new catalog" "Apply it, and run this script again with CATALOG_APPLIED=yes.\""""


def move_script(answer: MovesAnswer) -> str:
    moves = answer.plan.moves
    introduction = [_say(f"{count(len(moves), 'move')} to {answer.aim}"), *(_say(f"note: {n}") for n in answer.notes)]
    blocks = [[_HEAD], [_FUNCTIONS], list(_check_cloud(answer.cloud)), introduction, list(_check_evacuations(moves))]
    for index, (move, later_hosts) in enumerate(zip(moves, _later_hosts(moves), strict=True)):
        if index == answer.before_apply:
            blocks.append([_WAIT_FOR_APPLY])
        blocks.append(list(_move(move, f"{index + 1} of {len(moves)}", later_hosts, index in answer.waiting)))
    blocks.append(list(_end(answer)))
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _text(text: str) -> str:
    """Quote text that the script prints. Its control characters reach the terminal as escape sequences in letters."""
    return quote(text if text.isprintable() else repr(text)[1:-1])


def _say(text: str) -> str:
    return f"say {_text(text)}"


def _check_cloud(cloud: Cloud) -> Iterator[str]:
    if cloud.auth_url:
        planned = _text(normalized_url(cloud.auth_url))
        yield READ_AUTH_URL
        yield f'[[ $auth_url == {planned} ]] ||\n  stop "this cloud is $auth_url, and the plan is for "{planned}'
    if cloud.region:  # A cloud with one region needs no name for it.
        planned = _text(cloud.region)
        yield READ_REGION
        yield f"[[ -z $region || $region == {planned} ]] ||"
        yield f'  stop "this region is $region, and the plan is for "{planned}'


def _check_evacuations(moves: Sequence[Move]) -> Iterator[str]:
    """An evacuation cannot be undone, and no API shows whether it is safe. So the operator has to say that it is."""
    evacuated = [move.server for move in moves if move.how == "evacuate"]
    if not evacuated:
        return
    warnings = Counter(caution for server in evacuated for caution in cautions(server, "evacuate"))
    lines = [
        f"the plan evacuates {count(len(evacuated), 'server')}",
        *(f"For {count(servers, 'server')}: {caution}." for caution, servers in warnings.items()),
        "To go ahead, run this script again with ALLOW_EVACUATION=yes.",
    ]
    yield "[[ ${ALLOW_EVACUATION:-} == yes ]] ||"
    yield "  stop " + " \\\n    ".join(map(_text, lines))


def _later_hosts(moves: Sequence[Move]) -> list[list[str]]:
    """Return, for each move, the hosts to which later moves take its server."""
    hosts_by_server: dict[str, list[str]] = {}
    later = []
    for move in reversed(moves):
        later.append(hosts_by_server.get(move.server.id, []))
        hosts_by_server[move.server.id] = [move.to_host, *later[-1]]
    return later[::-1]


def _move(move: Move, number: str, later_hosts: Sequence[str], must_wait: bool) -> Iterator[str]:
    server = move.server
    route = f"resize to {move.flavor.name}" if move.flavor else f"{move.how} to {move.to_host}"
    restart = ", which restarts it" if restarts(server, move.how) else ""
    yield _say(f"{number}: {server.name} on {move.from_host}: {route}{restart}")
    for caution in cautions(server, move.how):
        yield _say(f"  warning: {caution}")
    final_status = status_after(server, move.how)
    variables = {
        "server": server.id,
        "how": move.how,
        "from": move.from_host,
        "to": move.to_host,
        "status": server.status,
        "flavor": repr(server.flavor.name),  # The client prints a server's flavor as a dictionary of Python's.
        "new_status": final_status if final_status != server.status else "",
        "new_flavor": repr(move.flavor.name) if move.flavor else "",
        "later_hosts": " ".join(later_hosts),
        "must_wait": "yes" if must_wait else "",
    }
    yield " ".join(f"{name}={quote(value)}" for name, value in variables.items() if value) + " \\"
    yield f"  move {command_line(start_command(server, move.how, move.to_host, move.flavor))}"


def _end(answer: MovesAnswer) -> Iterator[str]:
    plan = answer.plan
    for server, reason in plan.stuck:
        yield _say(f"stuck: {server.name} on {server.host}: {reason}")
    if plan.stuck:
        yield f"stop {_text('the plan finds no place for ' + count(len(plan.stuck), 'server'))}"
    elif plan.missing_room:
        yield f"stop {_text('room is still missing for ' + count(plan.missing_room, 'server'))}"
    elif answer.misses_a_cell:
        yield f"stop {_text('the plan leaves out the servers of a cell that is down')}"
    else:
        yield from (f"check_empty {quote(host)}" for host in sorted(answer.drained))
        yield _say(f"done: {count(len(plan.moves), 'move')}")

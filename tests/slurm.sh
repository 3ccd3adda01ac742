#!/bin/sh
# Starts or stops a Slurm cluster of one node on loopback. Its settings, key, state and logs stay in
# DIRECTORY, whose path must be short enough for a socket. Set SLURM_CONF=DIRECTORY/slurm.conf.
# Usage: slurm.sh start|stop DIRECTORY
# Exits with 77 if it cannot run.
set -eu

PATH=$PATH:/usr/sbin
directory=$(realpath "${2:?usage: slurm.sh start|stop DIRECTORY}")
export SLURM_CONF="$directory/slurm.conf"

skip() {
    echo "$1" >&2
    exit 77
}

# Runs a command until it succeeds, for up to 30 s.
wait_until() {
    for _ in $(seq 300); do
        "$@" && return
        sleep 0.1
    done
    return 1
}

is_idle() {
    [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ]
}

# A container may have no init process to reap a daemon, so a zombie counts as exited.
has_exited() {
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

find_free_ports() {
    python3 -c 'import socket
servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(server.getsockname()[1] for server in servers))'
}

write_config() {
    ports=$(find_free_ports)
    cat >"$SLURM_CONF" <<EOF
ClusterName=gsig
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=${ports% *}
SlurmdPort=${ports#* }
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$directory/munge.socket
StateSaveLocation=$directory/state
SlurmdSpoolDir=$directory/spool
SlurmctldPidFile=$directory/slurmctld.pid
SlurmdPidFile=$directory/slurmd.pid
SlurmctldLogFile=$directory/slurmctld.log
SlurmdLogFile=$directory/slurmd.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
# The node claims more CPUs than it may have, so that any recipe fits.
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=64
PartitionName=main Nodes=$host Default=YES
EOF
}

start_cluster() {
    for program in mungekey munged slurmctld slurmd sbatch; do
        command -v $program >/dev/null || skip "no $program: install slurm-wlm and munge"
    done
    host=$(hostname -s)
    # Slurm's daemons listen on the host name's address, or else on all.
    getent ahostsv4 "$(hostname)" | head -n 1 | grep -q '^127\.' ||
        skip "the host name does not resolve to loopback"
    trap stop_cluster EXIT
    write_config
    mkdir "$directory/state" "$directory/spool"
    mungekey --create --keyfile="$directory/munge.key"
    # --force, because munged requires a world-accessible socket, and this one is private.
    munged --force --key-file="$directory/munge.key" --socket="$directory/munge.socket" \
        --pid-file="$directory/munged.pid" --seed-file="$directory/munge.seed" \
        --log-file="$directory/munged.log"
    slurmctld
    slurmd
    if ! wait_until is_idle; then
        tail "$directory"/*.log >&2
        exit 1
    fi
    trap - EXIT
}

stop_cluster() {
    if [ -s "$directory/slurmd.pid" ]; then
        scancel --partition=main || true
        wait_until is_idle || true
    fi
    for daemon in slurmd slurmctld munged; do
        if pid=$(cat "$directory/$daemon.pid" 2>/dev/null) && kill "$pid"; then
            wait_until has_exited "$pid" || kill -KILL "$pid"
        fi
    done
}

case $1 in
start) start_cluster ;;
stop) stop_cluster ;;
*)
    echo "usage: slurm.sh start|stop DIRECTORY" >&2
    exit 2
    ;;
esac

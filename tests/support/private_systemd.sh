#!/bin/sh
# Becomes a real systemd, as PID 1 of the private namespaces that the caller has made. Nothing that it writes reaches
# the host, and it knows no unit of the host's. $1 is a folder, which it shows read-only at /run/host-files.
set -eu

mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/host-files
mount --bind -o ro "$1" /run/host-files
mount -o remount,bind,ro /
for folder in /etc /usr /var $([ -L /lib ] || echo /lib); do
  mkdir -p "/run/changes$folder" "/run/overlay$folder"
  mount -t overlay -o "lowerdir=$folder,upperdir=/run/changes$folder,workdir=/run/overlay$folder" overlay "$folder"
done
for folder in /tmp /var/log /var/cache /var/tmp; do
  mount -t tmpfs tmpfs $folder
done

mkdir /run/dev
mount -t tmpfs -o mode=755 tmpfs /run/dev
for device in null zero full random urandom tty; do
  cp -a /dev/$device /run/dev/
done
mkdir /run/dev/pts /run/dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts /run/dev/pts
ln -s pts/ptmx /run/dev/ptmx
mount --move /run/dev /dev

mount -t sysfs -o ro sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --bind -o ro /proc/sys /proc/sys
tr -d - < /proc/sys/kernel/random/uuid > /etc/machine-id

mkdir -p /run/systemd/journald.conf.d /run/units /run/no-generators
printf '[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\nRateLimitBurst=0\nForwardToWall=no\n' \
  > /run/systemd/journald.conf.d/test.conf
cd /run/units
for target in sysinit basic sockets shutdown; do
  printf '[Unit]\nDefaultDependencies=no\n' > $target.target
done
printf '[Unit]\nDefaultDependencies=no\nRequires=systemd-journald.service\nAfter=systemd-journald.service\n' > test.target
cat > systemd-journald.socket <<END
[Unit]
DefaultDependencies=no
[Socket]
ListenStream=/run/systemd/journal/stdout
ListenDatagram=/run/systemd/journal/socket
SocketMode=0666
PassCredentials=yes
END
cat > systemd-journald.service <<END
[Unit]
DefaultDependencies=no
Requires=systemd-journald.socket
After=systemd-journald.socket
[Service]
Type=notify
ExecStart=/lib/systemd/systemd-journald
StandardOutput=null
END
cd /
# As on a booted machine, or units would not see their credentials. unshare has cut these mounts off from the host's.
mount --make-rshared /

exec env -i container=test SYSTEMD_UNIT_PATH=/run/units \
  SYSTEMD_GENERATOR_PATH=/run/no-generators SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/run/no-generators \
  setpriv --bounding-set -sys_module,-sys_time,-sys_boot,-sys_rawio,-syslog,-audit_control,-audit_read,-sys_tty_config \
  /lib/systemd/systemd --system --unit=test.target --log-target=journal

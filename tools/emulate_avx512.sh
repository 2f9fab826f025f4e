#!/usr/bin/env bash
# Runs a Linux x86-64 program on an emulated Sapphire Rapids CPU (Bochs), so that the avx512 and
# avx512_bf16 kernels can be tested on a machine that lacks them. The program sees one core, its
# shared libraries, the TILEWRIGHT_* and GTEST_* variables, and no other files, input or network.
# The exit status is the program's, 128 + N after signal N, or 125 if the emulation itself failed.
set -Eeuo pipefail

readonly suite=trixie  # the first Debian release whose Bochs has AVX512-BF16
readonly memory_mib=1024 kernel_address=0x1000000 initramfs_address=0x8000000
readonly clock_khz=200000  # the guest's time advances by one cycle for each instruction
tools=$(dirname "$(realpath "$0")")
fixes=$tools/emulate_avx512_bochs.patch
cache=${XDG_CACHE_HOME:-$HOME/.cache}/tilewright/emulator-$suite-$(sha256sum <"$fixes" | cut -c-8)

say() { echo "emulate_avx512: $*" >&2; }
fail() { say "$@"; exit 125; }

# apt with a state of its own, which leaves the system's lists and packages alone.
private_apt() {
  "$1" -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null \
    -o Dir::State="$PWD" -o Dir::State::status=/dev/null -o Dir::Cache="$PWD" \
    -o Acquire::Languages=none -o APT::Sandbox::User="$(id -un)" "${@:2}"
}

download() {
  local mirror kernel keyring=/usr/share/keyrings/debian-archive-keyring.gpg
  # shellcheck disable=SC2016  # apt expands the field
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  [[ $mirror ]] || fail "apt knows no Debian mirror: this needs Debian, after 'apt-get update'"
  mkdir -p lists/partial
  printf "%s [arch=amd64 signed-by=$keyring] %s $suite main\n" \
    deb "$mirror" deb-src "$mirror" >sources.list
  private_apt apt-get update
  kernel=$(private_apt apt-cache depends linux-image-cloud-amd64 | awk '/Depends/ { print $2 }')
  private_apt apt-get download busybox-static "$kernel"
  private_apt apt-get source --download-only bochs
}

# Debian's own binary lacks our fixes, and needs GTK and the libc of its release.
build_bochs() (
  mkdir source
  tar -xf bochs_*.orig.tar.* -C source --strip-components=1
  cd source
  patch -p1 <"$fixes"
  ./configure --with-nogui --enable-x86-64 --enable-avx --enable-evex --enable-all-optimizations \
    --disable-plugins --disable-docbook --disable-readline --disable-cdrom --disable-show-ips \
    --disable-stats --disable-assert-checks CFLAGS='-O2 -w' CXXFLAGS='-O2 -w'
  make -j"$(nproc)" bochs
  strip -o "$cache/bochs" bochs
)

# Turns the compressed kernel into a plain image of memory. The offsets are the boot protocol's.
unpack_kernel() {
  local sectors offset size
  dpkg-deb --fsys-tarfile linux-image-*.deb | tar -xO --wildcards './boot/vmlinuz-*' >vmlinuz
  read -r sectors < <(od -An -tu1 -j$((0x1f1)) -N1 vmlinuz)
  read -r offset size < <(od -An -tu4 -j$((0x248)) -N8 vmlinuz)
  dd if=vmlinuz iflag=skip_bytes,count_bytes skip=$(((sectors + 1) * 512 + offset)) \
    count=$((size - 4)) status=none | zstd -d >vmlinux
  objcopy -O binary vmlinux "$cache/kernel"
  # Note 0x12 holds the PVH entry point.
  readelf -nW vmlinux | awk '/Xen.*0x0*12\)/ { print "0x" $(NF-4) $(NF-5) $(NF-6) $(NF-7) }' \
    >"$cache/kernel_entry"
}

install_once() (
  flock 9
  [[ ! -e $cache/ready ]] || exit 0
  for command in apt-get g++ make patch xz zstd; do
    command -v $command >/dev/null || fail "needs $command"
  done
  say "first use: building Bochs and fetching Linux and BusyBox from Debian $suite into $cache"
  say "this takes a few minutes; the log is install.log there"
  cd "$work"
  download
  build_bochs >"$cache/install.log" 2>&1
  unpack_kernel
  dpkg-deb --fsys-tarfile busybox-static_*.deb | tar -xO ./usr/bin/busybox >"$cache/busybox"
  chmod +x "$cache/busybox"
  touch "$cache/ready"
) 9>"$cache/lock"

# The program and its libraries keep their paths, so that run paths hold. Serial ports 0 to 3 carry
# the kernel's log, standard output, standard error and the exit status.
pack_initramfs() {
  local root=$work/root libraries library folders='' name terminal=
  [[ ! -t 1 ]] || terminal=yes
  libraries=$(ldd "$1" 2>/dev/null || true)
  [[ $libraries != *'not found'* ]] || fail "$1 lacks" "$(grep 'not found' <<<"$libraries")"
  mkdir -p "$root"/{dev,proc,sys,tmp}
  cp "$cache/busybox" "$root"
  cp --parents "$1" "$root"
  while read -r library; do
    mkdir -p "$root${library%/*}"
    cp "$library" "$root$library"
    folders+=${folders:+:}${library%/*}
  done < <(sed -nE 's|^\s*(.* => )?(/.*) \(0x.*|\2|p' <<<"$libraries")
  # shellcheck disable=SC2016  # the guest expands these
  {
    echo '#!/busybox sh
      /busybox mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
      exec 4>/dev/ttyS1 5>/dev/ttyS2 6>/dev/ttyS3
      for port in 4 5 6; do stty raw 115200 <&$port; done
      dmesg -n 7; cd /tmp'
    [[ $terminal ]] || echo export TERM=dumb
    for name in "${!TILEWRIGHT_@}" "${!GTEST_@}"; do echo "export $name=${!name@Q}"; done
    echo "(LD_LIBRARY_PATH=${folders@Q} exec ${*@Q} </dev/null >&4 2>&5 4>&- 5>&- 6>&-)"
    # stty waits until a port has sent everything.
    echo 'echo $? >&6; for port in 4 5 6; do stty raw <&$port; done; reboot -f'
  } >"$root/init"
  chmod +x "$root/init"
  (cd "$root" && find . | "$cache/busybox" cpio -o -H newc -R 0:0) >"$work/initramfs" 2>/dev/null
}

assemble_rom() {
  # Parts of the kernel that are slow to start and of no use here.
  local skipped=jent_mod_init,load_system_certificate_list,param_sysfs_builtin_init
  skipped+=,trace_eval_init,tracer_init_tracefs,ftrace_check_for_weak_functions
  echo -n console=ttyS0,115200 loglevel=1 panic=-1 reboot=triple acpi=off nolapic pci=off \
    mitigations=off tsc=reliable tsc_early_khz=$clock_khz cryptomgr.notests init_on_alloc=0 \
    lsm=capability initcall_blacklist=$skipped >command_line
  as --32 -o rom.o "$tools/emulate_avx512_boot.s" --defsym MEMORY_SIZE=$((memory_mib << 20)) \
    --defsym KERNEL_ENTRY="$(<"$cache/kernel_entry")" \
    --defsym INITRAMFS_ADDRESS=$initramfs_address --defsym INITRAMFS_SIZE="$(stat -c%s initramfs)"
  objcopy -O binary -j .text rom.o rom
}

# The guest ends the run with a triple fault, which Bochs treats as fatal.
emulate() {
  ln -s "$cache/kernel" kernel
  echo "0x1a0 0 0 1 0 0 0 0" >msrs  # enables fast strings, which Bochs emulates in bulk
  cat >bochsrc <<END
cpu: model=sapphire_rapids, ips=${clock_khz}000, reset_on_triple_fault=0, msrs=msrs
memory: guest=$memory_mib, host=$memory_mib
romimage: file=rom
vgaromimage: file=rom
optramimage1: file=kernel, address=$kernel_address
optramimage2: file=initramfs, address=$initramfs_address
pci: enabled=0
speaker: enabled=0
com1: enabled=1, mode=file, dev=kernel.log
com2: enabled=1, mode=file, dev=stdout
com3: enabled=1, mode=file, dev=stderr
com4: enabled=1, mode=file, dev=status
panic: action=fatal
error: action=ignore
END
  touch kernel.log stdout stderr status
  "$cache/bochs" -q -f bochsrc </dev/null >bochs.log 2>&1 &
  emulator=$!
  tail -c+1 -f -s0.1 --pid=$emulator stdout &
  tail -c+1 -f -s0.1 --pid=$emulator stderr >&2 &
  wait
  emulator=
}

(($#)) || fail "usage: $0 PROGRAM [ARGUMENT...]"
[[ -f $1 && -x $1 ]] || fail "$1 is not an executable file"
program=$(realpath "$1")
work=$(mktemp -d) emulator=
trap '[[ ! $emulator ]] || kill -KILL $emulator || true; rm -rf "$work"' EXIT
trap 'fail "failed: $BASH_COMMAND"' ERR
mkdir -p "$cache"
install_once
pack_initramfs "$program" "${@:2}"
cd "$work"
assemble_rom
emulate
status=$(<status)
[[ $status ]] || fail "the machine stopped early:"$'\n'"$(tail -n 20 bochs.log kernel.log)"
((status <= 128)) || grep -v ' reboot: ' kernel.log >&2 || true  # says where the program faulted
exit "$status"

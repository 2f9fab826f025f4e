# The whole firmware of the machine in emulate_avx512.sh. Bochs has already put the kernel and the
# initramfs in memory, so this only enters the kernel at its PVH entry point, which spares every run
# a BIOS, a boot loader, a disk and a decompression.
# The script defines KERNEL_ENTRY, INITRAMFS_ADDRESS, INITRAMFS_SIZE and MEMORY_SIZE.

        .set BASE, 0xf0000                      # where the 64 KiB of ROM appear
        .set CODE, 8
        .set DATA, 16

        .code16
rom:    lgdtl %cs:gdt_pointer - rom
        mov $1, %eax                            # protected mode, no paging
        mov %eax, %cr0
        ljmpl $CODE, $BASE + flat - rom

        .code32
flat:   mov $DATA, %eax
        mov %eax, %ds
        mov %eax, %es
        mov %eax, %ss
        mov $BASE + start_info - rom, %esi      # the kernel writes to this, so copy it to RAM
        mov $0x7000, %edi
        mov %edi, %ebx
        mov $module - start_info, %ecx
        rep movsb
        ljmp $CODE, $KERNEL_ENTRY

        .balign 8
gdt:    .quad 0, 0x00cf9b000000ffff, 0x00cf93000000ffff
gdt_pointer:
        .word gdt_pointer - gdt - 1
        .long BASE + gdt - rom

        .balign 8
start_info:                                     # Linux's struct hvm_start_info
        .long 0x336ec578, 1, 0, 1               # magic, version, flags, number of modules
        .quad BASE + module - rom, BASE + command_line - rom, 0, BASE + memory_map - rom
        .long 2, 0                              # entries in the memory map
module: .quad INITRAMFS_ADDRESS, INITRAMFS_SIZE, 0, 0
memory_map:                                     # address, size, 1 for RAM
        .quad 0, 0x9f000, 1
        .quad 0x100000, MEMORY_SIZE - 0x100000, 1
command_line:
        .incbin "command_line"
        .byte 0

        .org 0xfff0                             # the reset vector
        .code16
        ljmp $BASE >> 4, $0
        .org 0x10000

# 256 Lennard-Jones atoms. Henson replaces the names in double braces, and leaves each `$` to LAMMPS.
variable T equal {{temperature}}
units lj
lattice fcc {{density}}
region cube block 0 4 0 4 0 4
create_box 1 cube
create_atoms 1 region cube
mass * 1
pair_style lj/cut 2.5
pair_coeff * * 1 1
pair_modify tail yes
neigh_modify delay 0 check yes
velocity all create $T 2718 loop geom
fix motion all nvt temp $T $T 0.1
run {{steps}}

fix mean all ave/time 10 $({{steps}} / 10) {{steps}} c_thermo_press
run {{steps}}
print "Mean pressure = $(f_mean:%.6f)"

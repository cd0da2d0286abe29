! Every collective from Fortran, with the binding that -DMPIF_H, -DUSE_MPI or -DUSE_MPI_F08 names.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

program conformance
    use, intrinsic :: iso_c_binding, only: c_ptr, c_f_pointer
#if defined(USE_MPI_F08)
    use mpi_f08
#elif defined(USE_MPI)
    use mpi
#endif
    implicit none
#ifdef MPIF_H
    include 'mpif.h'
#endif
    integer :: rank, n, e, level, r, calls = 0
    integer, allocatable :: ranks(:), ones(:), a(:), b(:)
    HANDLE(MPI_Comm) :: world

#ifdef USE_MPI
    call MPI_Init_thread(MPI_THREAD_FUNNELED, level, e)
#else
    call MPI_Init(e)
#endif
    world = MPI_COMM_WORLD
    call MPI_Comm_rank(world, rank, e)
    call MPI_Comm_size(world, n, e)
    ranks = [(r, r = 0, n - 1)]
    ones = [(1, r = 0, n - 1)]
    call moves()
    call reductions()
    call memory()
    if (rank == 0) print '(a, i0, a, i0, a)', 'expect: served ', calls, ' of ', calls, &
        ' blocking collectives'
    call MPI_Finalize(e)

contains

    ! Follows each collective, and gives the next one fresh buffers.
    subroutine check(name, holds)
        character(*), intent(in) :: name
        logical, intent(in) :: holds

        if (.not. holds .or. e /= MPI_SUCCESS) then
            print *, 'rank', rank, ': wrong after ', name
            call MPI_Abort(world, 1, e)
        end if
        calls = calls + 1
        a = 10 * rank + ranks
        b = -ones
        e = -1
    end subroutine

    subroutine memory()
        integer(MPI_ADDRESS_KIND) :: bytes = 40000
        integer, pointer :: values(:)
#if defined(USE_MPI_F08)
        type(c_ptr) :: address
#else
        integer(MPI_ADDRESS_KIND) :: address
#endif
        type(c_ptr) :: mold

        call MPI_Alloc_mem(bytes, MPI_INFO_NULL, address, e)
        call c_f_pointer(transfer(address, mold), values, [10000])
        values = rank
        call MPI_Bcast(values, 10000, MPI_INTEGER, 1, world, e)
        level = count(values == 1)
        call MPI_Free_mem(values, e)
        call check('alloc_mem', level == 10000)
    end subroutine

    subroutine moves()
        HANDLE(MPI_Datatype) :: t, types(n), absolute
        integer(MPI_ADDRESS_KIND) :: address(1)
        integer, volatile :: far

        t = MPI_INTEGER
        types = t
        call MPI_Barrier(world, e)
        call check('barrier', .true.)
        call MPI_Bcast(a, n, t, 1, world, e)
        call check('bcast', all(a == 10 + ranks))
        call MPI_Gather(a, 1, t, b, 1, t, 1, world, e)
        call check('gather', rank /= 1 .or. all(b == 10 * ranks))
        call MPI_Gatherv(a, 1, t, b, ones, n - 1 - ranks, t, 1, world, e)
        call check('gatherv', rank /= 1 .or. all(b == 10 * (n - 1 - ranks)))
        call MPI_Scatter(a, 1, t, b, 1, t, 1, world, e)
        call check('scatter', b(1) == 10 + rank)
        if (rank == 1) then
            call MPI_Scatterv(a, ones, ranks, t, MPI_IN_PLACE, 1, t, 1, world, e)
        else
            call MPI_Scatterv(a, ones, ranks, t, b, 1, t, 1, world, e)
        end if
        call check('scatterv in place', rank == 1 .or. b(1) == 10 + rank)
        call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, a, 1, t, world, e)
        call check('allgather in place', all(a == 11 * ranks))
        call MPI_Allgatherv(a, 1, t, b, ones, ranks, t, world, e)
        call check('allgatherv', all(b == 10 * ranks))
        call MPI_Alltoall(MPI_IN_PLACE, 1, t, a, 1, t, world, e)
        call check('alltoall in place', all(a == 10 * ranks + rank))
        call MPI_Alltoallv(a, ones, ranks, t, b, ones, n - 1 - ranks, t, world, e)
        call check('alltoallv', all(b == 10 * (n - 1 - ranks) + rank))
        call MPI_Alltoallw(a, ones, 4 * ranks, types, b, ones, 4 * ranks, types, world, e)
        call check('alltoallw', all(b == 10 * ranks + rank))

        far = rank
        call MPI_Get_address(far, address(1), e)
        call MPI_Type_create_hindexed(1, ones, address, t, absolute, e)
        call MPI_Type_commit(absolute, e)
        call MPI_Bcast(MPI_BOTTOM, 1, absolute, 1, world, e)
        call check('bcast from MPI_BOTTOM', far == 1)
        call MPI_Type_free(absolute, e)
    end subroutine

    subroutine reductions()
        HANDLE(MPI_Datatype) :: t
        HANDLE(MPI_Op) :: first
        integer :: total
        complex(kind(1d0)) :: z
        double precision :: pair(2)
        logical :: odd
#ifdef USE_MPI_F08
        procedure(MPI_User_function) :: keep_first
#else
        external :: keep_first
#endif

        t = MPI_INTEGER
        total = 10 * sum(ranks)
        call MPI_Reduce(a, b, n, t, MPI_SUM, 1, world, e)
        call check('reduce', rank /= 1 .or. all(b == total + n * ranks))
        call MPI_Allreduce(MPI_IN_PLACE, a, n, t, MPI_SUM, world, e)
        call check('allreduce in place', all(a == total + n * ranks))
        call MPI_Reduce_scatter_block(a, b, 1, t, MPI_SUM, world, e)
        call check('reduce_scatter_block', b(1) == total + n * rank)
        call MPI_Reduce_scatter(MPI_IN_PLACE, a, ones, t, MPI_SUM, world, e)
        call check('reduce_scatter in place', a(1) == total + n * rank)
        call MPI_Scan(ones, b, n, t, MPI_SUM, world, e)
        call check('scan', all(b == rank + 1))
        call MPI_Exscan(ones, b, n, t, MPI_SUM, world, e)
        call check('exscan', rank == 0 .or. all(b == rank))

        z = (1, 1)
        call MPI_Allreduce(MPI_IN_PLACE, z, 1, MPI_DOUBLE_COMPLEX, MPI_PROD, world, e)
        call check('complex product', z == (1d0, 1d0)**n)
        pair = [-rank, rank]
        call MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_2DOUBLE_PRECISION, MPI_MINLOC, world, e)
        call check('minloc', all(pair == [1 - n, n - 1]))
        odd = .true.
        call MPI_Allreduce(MPI_IN_PLACE, odd, 1, MPI_LOGICAL, MPI_LXOR, world, e)
        call check('lxor', odd .eqv. mod(n, 2) == 1)
        call MPI_Op_create(keep_first, .false., first, e)
        call MPI_Allreduce(a, b, n, t, first, world, e)
        call check('user operator', all(b == ranks))
        call MPI_Op_free(first, e)
#ifdef USE_MPI_F08
        call MPI_Allreduce(a, b, n, t, MPI_MAX, world)
        call check('a call without ierror', all(b == 10 * (n - 1) + ranks))
#endif
    end subroutine

end program

#ifdef USE_MPI_F08
subroutine keep_first(left, right, count, datatype)
    use, intrinsic :: iso_c_binding, only: c_ptr, c_f_pointer
    use mpi_f08
    type(c_ptr), value :: left, right
    integer :: count
    type(MPI_Datatype) :: datatype
    integer, pointer :: from(:), to(:)

    call c_f_pointer(left, from, [count])
    call c_f_pointer(right, to, [count])
    to = from
end subroutine
#else
subroutine keep_first(left, right, count, datatype)
    integer :: count, datatype, left(count), right(count)

    right = left
end subroutine
#endif

// The routines of a paired product, whose loops are in engine/device/paired/multiply.c. That calls
// this for one Piece at a time, and passes it after the operands.
//
//   SCALAR a_at(int batch, int row, int run, int lane)
//   void finish(int batch, int row, int panel, int lane, SCALAR sum)

void kernel(void *const *tensors, const Parameters *parameters, int begin, int end)
{
    const Operands operands = gather_operands(tensors, parameters);
    const struct {
        int batch, top, rows, finishes, part, first_lane, lanes, stride;
        SCALAR *data;
    } *given = tensors[OPERAND_COUNT], piece = *given;
    SCALAR *data = piece.data;
    if (!piece.finishes)
        for (int row = piece.top; row < piece.top + piece.rows; row++, data += piece.stride)
            VECTORISED for (int lane = 0; lane < piece.lanes; lane++) data[lane] = a_at(piece.batch, row, piece.part, piece.first_lane + lane);
    else
        for (int row = piece.top; row < piece.top + piece.rows; row++, data += WIDTH)
            VECTORISED for (int lane = 0; lane < (WHOLE_PANELS ? WIDTH : piece.lanes); lane++) finish(piece.batch, row, piece.part, lane, data[lane]);
}
